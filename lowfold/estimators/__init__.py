"""`Regressor` and `Classifier`: a job's own code behind scikit-learn's interface."""
