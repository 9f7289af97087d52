"""Actions that were assigned to whole sites, people or days."""
