"""What each task found, in sentences and headline figures."""
