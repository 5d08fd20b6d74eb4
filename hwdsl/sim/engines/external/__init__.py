"""Engines that run our Verilog in Icarus or Verilator, driven by a generated harness."""
