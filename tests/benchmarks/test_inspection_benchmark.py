def test_inspection(benchmark):
    printed = benchmark("inspection", "--rows", "300", real=True)
    assert "| The other 1 | Nothing |" in printed and "| 300 |" in printed
