"""The models of rewards and propensities behind the doubly robust scores."""
