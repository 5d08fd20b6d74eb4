"""Parses and elaborates Verilog with slang, and rejects what Yosys would misread."""
