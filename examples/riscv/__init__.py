"""A pipelined RISC-V core, and a small computer around it."""
