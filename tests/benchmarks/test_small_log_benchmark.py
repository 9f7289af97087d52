def test_policy_small(benchmark):
    tiny = "--shapes trial --rows 150 --repeats 1 --draws 1 --seeds 1"
    printed = benchmark("policy_small", *tiny.split())
    assert printed.count("| trial |") == 2 and "| dose | 0.00 | 0.00 |" in printed
