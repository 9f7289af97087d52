TINY = ("--fits", 1, "--batches", 2, "--rows", 200)


def test_false_alarms_are_counted_on_a_real_set(benchmark, tmp_path):
    printed = benchmark("drift_alarms", "fresh", *TINY, "--data", tmp_path, "--tables", "wavy")
    assert "| All 2 batches |  |  |  | 0.0% |" in printed


def test_changes_and_times_are_measured(benchmark):
    printed = benchmark("drift_alarms", "changes", *TINY, "--training", 60)
    assert "| 5% empty | 0 | 60 | 100.0% |" in printed
    assert "| 5 | 400 |" in benchmark(
        "drift_alarms", "times", *TINY, "--training", 60, "--widths", 5
    )
