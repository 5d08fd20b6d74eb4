"""One copy of a design as machine code on this CPU, with a tiered JIT compiler."""
