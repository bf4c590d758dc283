"""Speed, memory, detection and faults, measured. None of this runs among the tests in full."""
