"""Target cells that are slips of the hand."""
