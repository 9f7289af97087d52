def test_the_leak_benchmark_runs(benchmark):
    assert "| a logarithm | 0% |" in benchmark("leaks", "--rows", 60, "--seeds", 1)


def test_the_wild_target_benchmark_runs(benchmark):
    printed = benchmark("wild_targets", "--rows", 60, "--seeds", 1)
    assert "| normal, 1,000 times | 0.0% |" in printed
