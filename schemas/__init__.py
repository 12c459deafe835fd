"""What data looks like: events, view tables and errors. Nothing here does I/O."""
