def test_policy_clusters(benchmark):
    printed = benchmark("policy_clusters", "--designs", "untidy", "--sites", "10", "--repeats", "1")
    assert "| untidy | 10 | 0% | 100% |" in printed and "| simple | 0.0% |" in printed
