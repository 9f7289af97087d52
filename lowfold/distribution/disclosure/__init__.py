"""What generated rows give away about the persons learnt from, beside held-out persons."""
