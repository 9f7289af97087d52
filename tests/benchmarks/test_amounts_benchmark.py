def test_amounts(benchmark):
    tiny = "--problems claims --rows 320 --effort fast --peer mean_rate"
    printed = benchmark("amounts", *tiny.split())
    assert "| claims | 320 | poisson | poisson | 0." in printed
