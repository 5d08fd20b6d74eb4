"""Runs the IR under a chosen semantics."""
