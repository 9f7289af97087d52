"""Each column's contribution to a prediction: Shapley values, against made-up rows."""
