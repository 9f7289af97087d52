"""The one trainer and its optimiser."""
