"""Monte Carlo localization of a lidar in an occupancy grid."""
