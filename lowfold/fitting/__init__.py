"""From a table and a user's settings to a result: what jobs and the local estimators share."""
