def test_paired(benchmark):
    printed = benchmark(
        "paired", "--problems", "normal", "--rows", 30, "--batches", 5, "--population", 400
    )
    assert "| normal | 30 |" in printed and "| rmse | 3 |" in printed
