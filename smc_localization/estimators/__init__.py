"""Observations in, an Estimate out."""
