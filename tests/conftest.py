"""Settings for the whole suite: random tests are seeded, and have no deadline."""

import signal

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the tests that send it would then hang.
signal.signal(signal.SIGINT, signal.default_int_handler)
