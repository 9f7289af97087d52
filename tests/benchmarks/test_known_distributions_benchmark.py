def test_known_distributions(benchmark):
    tiny = (
        "--problems ring --dims 8 --rows 80 --draws 1 --adversarial-draws 1 --sizes 60 70 80 "
        "--exact-rows 100 --sliced-rows 300 --effort fast --seeds 1"
    )
    printed = benchmark("known_distributions", *tiny.split())
    assert "| ring | 8 |" in printed and "| ring | full | 2 |" in printed and " ± " in printed
