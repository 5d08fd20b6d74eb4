"""Runs Yosys on a module, and lowers its netlist to the IR."""
