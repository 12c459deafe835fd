"""Keeps a folder or a warehouse equal to the views, by replacing the days that differ."""
