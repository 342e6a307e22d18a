"""Landmark maps: in memory, shared between particles, and on disk."""
