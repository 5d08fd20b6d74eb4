"""The stated limits of size and nesting. docs/limits.md lists them for users."""

MAX_WIDTH = 1 << 16  # the widest vector that every Verilog tool must accept
MAX_ARRAY_LEAVES = 1 << 20
MAX_MEMORY_HEIGHT = 1 << 26
MAX_NESTED_BUILDS = 64
MAX_NESTED_CALLS = 200
MAX_ITERATIONS = 1 << 20  # of all the loops of one __call__ together
MAX_SIGNAL_TURNS = 1 << 10  # of a while loop whose condition is a signal
MAX_CASES = 1 << 8  # the values of signals for which other code is run, to make a table
MAX_UNSIZED_ITERATIONS = 1 << 17  # of one while loop, or one over an iterator
MAX_OPEN_ENDED_ITERATIONS = 1 << 14  # of a loop with no length that only a signal can end
MAX_VALUES_AT_EXITS = 1 << 20  # that such a loop has to merge, over all its turns
MAX_STAGES = 1 << 10  # of a pipeline
MAX_STATES = 2_000  # of a state machine
MAX_KEPT_VALUES = 100_000  # by all its states together
MAX_UNROLLED_TURNS = 64  # of a loop that yields, if an int that it adds to needs that
