def test_disclosure(benchmark, monkeypatch):
    monkeypatch.setattr("lowfold.distribution.report.FEWEST_GENERATED", 100)
    printed = benchmark("disclosure", "--rows", 140, "--seeds", 1, "--fresh-seeds", 1)
    assert "| 140 rows | copies |" in printed and "| new visits |" in printed
