"""What a job reports of a rule."""
