"""Particle filters that tell a vehicle where it is."""
