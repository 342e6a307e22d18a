"""From messages to estimates: the one path for live and replay."""
