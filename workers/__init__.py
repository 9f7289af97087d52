"""A worker: Celery wakes a supervisor, which runs each job in a process of its own."""
