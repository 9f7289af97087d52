def test_distribution(benchmark):
    tiny = "--problems ring --dims 8 --rows 200 --draws 1 --peers mixture --effort fast"
    printed = benchmark("distribution", *tiny.split(), real=True)
    assert "| ring | 8 |" in printed and "| wavy | mixture |" in printed
