"""State machines: a `__call__` that yields. `states.py` finds the states, and `logic.py` builds."""
