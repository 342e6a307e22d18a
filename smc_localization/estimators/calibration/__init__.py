"""Learns odometry's errors and the sensors' noise from a drive that an estimator has followed."""
