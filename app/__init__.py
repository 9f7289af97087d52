"""Lowfold: ReLU networks for wide tables with few real degrees of freedom."""
