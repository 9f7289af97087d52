"""From a table's cells to the numbers that a network reads."""
