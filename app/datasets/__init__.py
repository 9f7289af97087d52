"""Data sets: immutable tables, stored as Parquet."""
