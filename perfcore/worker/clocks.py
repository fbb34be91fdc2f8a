"""The processor time of one thread, which Python lacks on macOS before 3.10."""

import time

# Without it, what a step's other threads do counts as the step's own.
thread_time = getattr(time, "thread_time", time.process_time)
