"""Types, values, ports and wiring: the structural language."""
