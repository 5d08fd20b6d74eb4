"""Runs a rewritten function on signals, so that it becomes a module."""
