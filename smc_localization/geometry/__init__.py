"""Poses, and the buffer that relates frames over time."""
