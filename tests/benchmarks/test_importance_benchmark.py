import pytest

from benchmarks import importance
from benchmarks.direct import fit_directly
from benchmarks.planted_spectra import planted_spectra
from lowfold.selection.space import SearchSpace


@pytest.fixture(autouse=True)
def linear_fits(monkeypatch):
    def linear(*arguments, **options):
        return fit_directly(*arguments, SearchSpace(learners=()), **options)

    monkeypatch.setattr(importance, "fit_directly", linear)
    monkeypatch.setattr(importance, "USELESS", {"narrow": ("regression", 50, 5)})


def test_importance(benchmark, tmp_path):
    spectra, _ = planted_spectra(60, 200, 0)
    spectra.to_csv(tmp_path / "supervised/spectra.csv.gz", index=False)
    few = ("--sets", "spectra", "--seeds", 2, "--spectra", 1, "--repeats", 1, "--most-rows", 50)
    printed = benchmark("importance", *few, real=True)
    assert "| spectra | 100% |" in printed and "| 3 of 3 |" in printed
    assert "| 2 of 2 |" in printed
