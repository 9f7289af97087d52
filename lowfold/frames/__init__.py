"""A user's DataFrame as typed columns. It imports no torch, since the client uses it too."""
