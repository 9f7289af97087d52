"""What an operator watches: probes, metrics, and a line in the log for each request."""
