"""Models: stored networks, their aliases, and the predictions that they serve."""
