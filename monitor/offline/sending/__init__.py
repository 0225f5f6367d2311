"""`evalmon send`: logs into a running sidecar, in a replay's order, each row once."""
