"""One module for each group of figures.

Each has `measure(seeds: int | None) -> Iterator[Row]`; `seeds` replaces its own number of
seeds, if it has one. A module is imported only when it runs, so only the live ones need ROS.
"""

# What `wide` stands for: the speed of every feature.
WIDE = (
    # FastSLAM and the library
    "throughput",
    "scaling",
    "dimensions",
    "smc_speed",
    "cores",
    "library",
    # The localizer
    "beluga",
    "localizer_sizes",
    "map_loading",
    # The mapper
    "gmapping",
    "mapper_speed",
    # Live nodes
    "live_nodes",
    "publishing",
    "latency",
    "localizer_live",
    "start",
    # Recordings, files and commands
    "front_ends",
    "files",
    "commands",
    "generic_cpu",
    "replay_overhead",
    "long_recordings",
)

GROUPS = (
    "victoria_park",
    "mrclam",
    "mrclam_movers",
    "starry_night",
    "euroc",
    "nuscenes",
    "fusion",
    "outage",
    "radar_loop",
    "tag_drone",
    "lost_car",
    "lost_drone",
    "consistency",
    "memory",
    "localizer_logs",
    "localizer_searches",
    "localizer_crowds",
    "warehouse",
    "mapper_logs",
    "mapper_buildings",
    "long_runs",
    "smc_accuracy",
    "smc_variance",
    "calibration",
    "calibration_logs",
    *WIDE,
)
