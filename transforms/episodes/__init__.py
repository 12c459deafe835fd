"""Cuts a session into tasks, and judges how each ended."""
