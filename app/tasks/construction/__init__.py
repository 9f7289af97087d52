"""The construction task: Theorem 3.1's network for a sampled function."""
