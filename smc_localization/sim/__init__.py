"""Scenes, vehicles and simulated sensors."""
