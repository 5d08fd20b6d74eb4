"""Measurements beside other tools. Run one as `python -m benchmarks.TOPIC`."""
