"""The construction task: the network of Theorem 3.1 or 3.4 for a sampled function."""
