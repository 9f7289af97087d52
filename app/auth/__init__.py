"""Workspaces, and the keys that open them."""
