"""A hardware generator language embedded in Python."""
