"""Grid FastSLAM: a particle filter in which each particle owns an occupancy grid."""
