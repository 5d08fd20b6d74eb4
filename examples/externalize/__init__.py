"""A design that is written once, and gets a vendor's FIFO and clock gate from a rules file."""
