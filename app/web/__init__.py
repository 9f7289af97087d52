"""HTTP plumbing that every resource shares."""
