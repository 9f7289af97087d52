def test_drift(benchmark):
    options = ["--seeds", 1, "--detector-seeds", 1, "--effort", "fast"]
    printed = benchmark("drift", "--problems", "monthly", *options)
    assert "| monthly | date | 1 of 1 |" in printed
    assert "| seasons | no | 0 of 1 |" in printed
