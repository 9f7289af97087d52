import numpy as np

from benchmarks.ruled_tables import TABLES


def test_rules(benchmark, tmp_path):
    TABLES["prices"](np.random.default_rng(0), 200).frame.to_csv(tmp_path / "a.csv", index=False)
    tiny = "--tables shares --rows 120 --seeds 1 --trials 1 --generated 200 --effort fast"
    studies = ["--studies", "kept", "false", "given"]
    printed = benchmark("rules", *tiny.split(), *studies, "--table", tmp_path / "a.csv")
    assert "| shares | 0 | 1 |" in printed and "| a.csv | 4 | 4 |" in printed
    assert "| 50 | 300 | 1 | 0 |" in printed
