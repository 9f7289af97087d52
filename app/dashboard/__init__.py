"""Static pages that use only the public API."""
