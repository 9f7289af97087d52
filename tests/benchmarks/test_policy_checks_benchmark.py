def test_policy_checks(benchmark):
    printed = benchmark("policy_checks", "--rows", "600", "--repeats", "1")
    assert "| Trial | 0% | 0% |" in printed and "| Refusers | 0% | 100% | 100% |" in printed
