from benchmarks.publish import ROOT


def test_smooth(benchmark):
    tiny = "--rows 320 --sizes 320 640 --dims 8 16 --seeds 1 --embeddings 1 --effort fast"
    printed = benchmark("smooth", *tiny.split(), "--problems", "circle", "--peers", "linear")
    assert all(row in printed for row in ("| circle |", "| Slope | -", "| Ratio |"))


def test_convresnet(benchmark):
    tiny = "--rows 200 --blocks 1 --sizes 320 400 --seeds 1 --effort fast --studies blocks risk"
    assert "| Theorem 4.2's | -0.25 |" in benchmark("convresnet", *tiny.split())


def test_convresnet_beside_its_rivals(benchmark):
    tiny = ("--studies", "real", "--effort", "fast", "--before", ROOT)
    assert "| wavy | 315 | 0.1" in benchmark("convresnet", *tiny, real=True)


def test_forecast(benchmark):
    assert "| wavy |" in benchmark("forecast", "--fewest-rows", "100", real=True)
