from benchmarks import signals


def test_signals(benchmark, monkeypatch):
    # The peer needs an environment of its own, so Lowfold stands in for it.
    monkeypatch.setattr(signals, "minirocket", signals.run)
    monkeypatch.setattr(signals, "KINDS", ("count",))
    printed = benchmark("signals", "generated", "--rows", 30, real=True)
    assert "| All |  |  | 1 |" in printed
