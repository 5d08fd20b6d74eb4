"""Many copies of a design at once, on a CPU's vector units or on a GPU."""
