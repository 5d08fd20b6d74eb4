"""`compile`: writes a design to files, with its file list and its report of swaps."""
