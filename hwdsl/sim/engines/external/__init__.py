"""Engines that run our Verilog in another program, which a generated test bench serves."""
