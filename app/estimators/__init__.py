"""The mathematics. Nothing here knows of HTTP, SQL or Celery."""
