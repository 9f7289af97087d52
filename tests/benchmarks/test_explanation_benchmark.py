def test_explanations(benchmark):
    printed = benchmark(
        "explanations", "--generated", "pairs:7", "--rows", 60, "--explained", 2, "--alone"
    )
    assert "| pairs | 7 |" in printed
