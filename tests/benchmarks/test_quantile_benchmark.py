def test_quantiles(benchmark):
    tiny = "--problems incidents --rows 100 --effort fast --peer constant --scans 2 --repeats 1"
    printed = benchmark("quantiles", *tiny.split(), real=True)
    assert all(row in printed for row in ("| incidents | 0.", "| wavy | 0.", "| 2 | 0 | 0.9"))
