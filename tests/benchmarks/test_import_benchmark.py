def test_imports(benchmark):
    assert "| `from lowfold import Client` | " in benchmark("imports", "--repeats", "1")
