"""Utilities that know nothing of hardware."""
