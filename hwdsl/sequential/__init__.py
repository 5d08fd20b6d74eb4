"""State: registers, memories, FIFOs, clock gates and `sequential2`."""
