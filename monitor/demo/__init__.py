"""A real broker and simulated traffic, to try the monitor on."""
