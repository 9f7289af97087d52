"""The shape of a table's rows: dimension, reach, charts, and whether a row lies on them."""
