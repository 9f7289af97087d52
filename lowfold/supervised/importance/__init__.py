"""What a model leans on: groups of columns, swapped between rows that it did not learn."""
