def test_distribution(benchmark, monkeypatch):
    # The outside detector is LightGBM, which only the peers' environment has.
    monkeypatch.setattr("benchmarks.distribution.outside_auc", lambda rows, fresh: 0.75)
    tiny = "--peers mixture --effort fast --sampled 200"
    assert "| wavy | 0.75 | 0.75 | 1 |" in benchmark("distribution", *tiny.split(), real=True)
