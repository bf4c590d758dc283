"""The running monitor: the only part that knows threads, signals and the scheduler."""
