"""Stored models in use: the code that both the service and `lowfold.load` answer with."""
