import pandas as pd


def test_recovery(benchmark, tmp_path):
    """Both sides are this checkout, on too few rows for a network."""
    rows = pd.read_csv(path := tmp_path / "supervised/wavy.csv.gz")[:30]
    rows.join(rows.drop(columns="target").add_prefix("squared_") ** 2).to_csv(path, index=False)
    printed = benchmark("recovery", "--against", ".", real=True)
    assert "| wavy | 0.0% | 0.0% | 0.0% | 1.000 |" in printed
