"""Measures Lowfold beside its peers. Run each module with `python -m`; see docs/benchmarks.md."""
