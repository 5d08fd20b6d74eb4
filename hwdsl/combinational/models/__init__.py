"""What stands for the builtins and library functions that cannot be rewritten."""
