"""The only code that calls a user's functions: it batches, checks and counts every call."""
