import numpy as np

from benchmarks import peers


def test_policy_effects(benchmark, monkeypatch):
    def no_effects(script, peer, train, test, seed):
        return peers.Answer(np.zeros((len(test), 3)), 0.0, 0.0)

    monkeypatch.setattr(peers, "ask", no_effects)
    tiny = "--problems bandit --suite-rows 200 --seeds 1 --effort fast --rows 200 --repeats 1"
    printed = benchmark("policy_effects", *tiny.split(), "--logs", "sites")
    assert all(f"| {name} |" in printed for name in ("Geometric mean", "sites"))
