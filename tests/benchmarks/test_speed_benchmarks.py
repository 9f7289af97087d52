def test_speed(benchmark):
    tiny = "--rows 320 --dims 64 80 --atlas-rows 100 --seeds 1 --effort fast"
    printed = benchmark("speed", *tiny.split())
    assert all(row in printed for row in ("| PCAs added |", "| Ratio |"))


def test_efforts(benchmark):
    assert "| **All** | " in benchmark("efforts", "--budgets", "0.5", real=True)


def test_publishing_replaces_only_the_blocks_asked_for(benchmark, tmp_path):
    block = "<!-- bench {} -->\nstale\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(
        block.format("trainer --steps 5 --repeats 1") + "Prose.\n" + block.format("soak")
    )
    benchmark("publish", "--page", str(page), "--only", "trainer")
    first, second = page.read_text().split("Prose.\n")
    assert "against a plain loop" in first and "stale" not in first
    assert second == block.format("soak")
