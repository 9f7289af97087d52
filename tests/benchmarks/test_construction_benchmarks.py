def test_atlas(benchmark):
    printed = benchmark("atlas", "--rows", "100", "400", "--ambient-dim", "10", "--seeds", "1")
    assert "| Exponent | -" in printed


def test_construction(benchmark):
    options = "--problems circle --epsilons 0.1 0.01 --dims 10 --rows 300 --fresh 200 --seeds 1"
    printed = benchmark("construction", *options.split())
    assert "| circle | 0.01 | 0.00" in printed
    assert "| circle | 10 |" in printed
