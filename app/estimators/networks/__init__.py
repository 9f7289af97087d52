"""The network classes of the thesis, each holding a whole ensemble."""
