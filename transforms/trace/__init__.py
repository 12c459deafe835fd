"""The budget trace: what entered a context, what stayed, and when the cache was missed."""
