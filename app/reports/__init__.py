"""Findings, plots and reports of finished jobs."""
