"""The public recordings, and the measurements made on them and in simulation."""
