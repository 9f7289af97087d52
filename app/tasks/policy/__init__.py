"""Learning and judging decision policies."""
