"""What every layer shares: columns, events, counts, names, times and errors."""
