"""One module for each group of figures.

Each has `measure(seeds: int | None) -> Iterator[Figure]`; `seeds` replaces its own number of
seeds, if it has one. A module is imported only when it runs, so only the live ones need ROS.
"""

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
    "dimensions",
    "consistency",
    "throughput",
    "scaling",
    "memory",
    "latency",
    "start",
    "localizer_logs",
    "localizer_searches",
    "localizer_crowds",
    "warehouse",
    "beluga",
    "map_loading",
    "long_recordings",
    "localizer_live",
    "mapper_logs",
    "mapper_buildings",
    "gmapping",
    "long_runs",
    "smc_accuracy",
    "smc_variance",
    "smc_speed",
    "calibration",
    "calibration_logs",
)
