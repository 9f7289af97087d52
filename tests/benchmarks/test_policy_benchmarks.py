def test_policy(benchmark, tmp_path):
    tiny = (
        "--studies suite rate --problems bandit --rows 300 --sizes 200 400 --seeds 1 --effort fast"
    )
    printed = benchmark("policy", "--data", str(tmp_path), *tiny.split(), "--peers")
    assert "| bandit |" in printed and "| Theorem 6.2's | -0.286 |" in printed


def test_policy_coverage(benchmark):
    printed = benchmark("policy_coverage", "--rows", "300", "--repeats", "1")
    assert all(f"| {name} | half |" in printed for name in ("bandit", "dose", "noise", "d30"))


def test_policy_limits(benchmark, tmp_path):
    tiny = "--logs bandit --sets 1 --rows 150 --budgets 0.03 --seeds 1 --effort fast"
    printed = benchmark("policy_limits", "--data", str(tmp_path), *tiny.split())
    assert "| bandit | 1 |" in printed and "| 0.03 |" in printed
