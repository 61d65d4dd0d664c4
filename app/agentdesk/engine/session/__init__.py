"""A session, and how results and given messages enter it."""
