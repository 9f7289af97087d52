"""The command line's clients of the HTTP API."""
