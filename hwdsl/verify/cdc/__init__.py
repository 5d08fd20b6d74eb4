"""The structural check of clock domain crossings (CDC)."""
