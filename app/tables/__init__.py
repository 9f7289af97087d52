"""The one reader: bytes to typed columns, and back."""
