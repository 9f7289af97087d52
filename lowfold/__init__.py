"""The mathematics and the Python API. Nothing here imports the service."""
