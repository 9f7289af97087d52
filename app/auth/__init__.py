"""Keys, each of which opens one workspace."""
