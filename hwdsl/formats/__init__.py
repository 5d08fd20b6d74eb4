"""File formats, apart from the code that uses them."""
