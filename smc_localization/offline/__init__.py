"""Recordings, replay, evaluation and the report."""
