"""The `regression` and `classification` tasks."""
