"""The simulator: one face over every engine."""
