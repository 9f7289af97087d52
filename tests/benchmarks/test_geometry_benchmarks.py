def test_the_dimension_benchmark_runs(benchmark):
    printed = benchmark(
        "dimension", "--parts", "generated", "reach", "real", "--rows", "120", real=True
    )
    assert all(f"| {row} |" in printed for row in ("Lowfold, quick", "torus", "wavy"))


def test_the_off_manifold_benchmark_runs(benchmark):
    assert "| wavy | 4 |" in benchmark("off_manifold", real=True)
