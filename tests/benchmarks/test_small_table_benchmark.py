def test_small_tables(benchmark):
    printed = benchmark("small_tables", "--problems", "linear", "--sizes", 310, "--seeds", 1)
    assert "| linear | 3 |" in printed and "on 0 of 0 tables of noise" in printed
