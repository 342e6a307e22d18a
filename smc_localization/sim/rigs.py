"""The vehicles of the scenes, and the sensors on them."""

import math
from dataclasses import replace

from smc_localization.geometry.transform import Transform
from smc_localization.sim.cameras import OPTICAL, BoxCamera, StereoCamera, TagCamera
from smc_localization.sim.cloud_lidar import CloudLidar
from smc_localization.sim.drone import Drone
from smc_localization.sim.lidar import Lidar
from smc_localization.sim.radar import Radar
from smc_localization.sim.sensor import turned
from smc_localization.sim.vehicle import Vehicle

_MS = 1_000_000
_CALIBRATED = math.radians(0.1)  # how far off a mount is after a good calibration

CAR = Vehicle(
    drive="car",
    period_ns=25_000_000,
    scale_error=0.02,
    turn_scale_error=0.03,
    steering_error=0.0015,
    distance_noise=0.02,
    heading_noise=0.003,
    turn_noise=0.01,
)
CAR_LIDAR = Lidar(
    mount=Transform(3.5, 0.2, 0.6),
    beams=811,
    angle_increment=math.radians(1 / 3),
    period_ns=100_000_000,
    sweep_seconds=0.025,
    range_min=0.3,
    range_max=50.0,
    range_noise=0.015,
)
ROBOT = Vehicle(
    drive="differential",
    period_ns=50_000_000,
    scale_error=0.02,
    turn_scale_error=0.03,
    steering_error=0.008,
    distance_noise=0.015,
    heading_noise=0.008,
    turn_noise=0.02,
)
ROBOT_LIDAR = Lidar(
    mount=Transform(0.15, 0.0, 0.25),
    beams=720,
    angle_increment=math.radians(0.5),
    period_ns=100_000_000,
    sweep_seconds=0.1 * 719 / 720,
    range_min=0.12,
    range_max=12.0,
    range_noise=0.008,
)

TOWN_LIDAR = replace(CAR_LIDAR, phase_ns=7 * _MS, latency_ns=30 * _MS, lost_frames=0.005)
CAR_RADAR = Radar(
    mount=Transform(3.7, -0.3, 0.5) @ turned(0.0, 0.0, -0.05),
    period_ns=77 * _MS,
    phase_ns=31 * _MS,
    latency_ns=60 * _MS,
    lost_frames=0.01,
    mount_error=_CALIBRATED,
    clock_error_ns=3 * _MS,
)
CAR_CAMERA = StereoCamera(
    mount=Transform(1.9, 0.1, 1.4) @ OPTICAL,
    period_ns=100 * _MS,
    phase_ns=53 * _MS,
    latency_ns=120 * _MS,
    lost_frames=0.02,
    mount_error=_CALIBRATED,
    clock_error_ns=3 * _MS,
)
CAR_BOXES = BoxCamera(
    mount=Transform(1.8, -0.4, 1.5) @ turned(0.0, -0.05, -0.3) @ OPTICAL,
    period_ns=125 * _MS,
    phase_ns=19 * _MS,
    latency_ns=80 * _MS,
    lost_frames=0.02,
    mount_error=_CALIBRATED,
    clock_error_ns=3 * _MS,
    focal_length=900.0,
    reach=45.0,
)

OFF_ROADER = replace(CAR, sway=math.radians(5.0))
ROOF_LIDAR = CloudLidar(
    mount=Transform(1.2, 0.0, 1.9) @ turned(0.0, 0.02, 0.0),
    period_ns=100 * _MS,
    phase_ns=13 * _MS,
    latency_ns=105 * _MS,
    lost_frames=0.005,
    mount_error=_CALIBRATED,
    clock_error_ns=1 * _MS,
)

DRONE = Drone(
    drive="omnidirectional",
    period_ns=20 * _MS,
    scale_error=0.015,
    turn_scale_error=0.005,
    steering_error=0.001,
    distance_noise=0.015,
    heading_noise=0.003,
    turn_noise=0.005,
    crab=0.3,
    sway=0.2,
)
DRONE_CAMERA = StereoCamera(
    mount=Transform(0.1, 0.0, -0.03) @ turned(0.0, 0.1, 0.0) @ OPTICAL,
    period_ns=66_666_667,
    phase_ns=11 * _MS,
    latency_ns=70 * _MS,
    lost_frames=0.02,
    mount_error=2 * _CALIBRATED,
    clock_error_ns=2 * _MS,
    size=(848, 480),
    focal_length=425.0,
    reach=8.0,
    pixel_noise=1.5,
    depth_noise=0.004,
)
DRONE_TAGS = TagCamera(
    mount=Transform(0.1, 0.0, 0.02) @ OPTICAL,
    period_ns=66_666_667,
    phase_ns=11 * _MS,
    latency_ns=50 * _MS,
    lost_frames=0.02,
    mount_error=2 * _CALIBRATED,
    clock_error_ns=2 * _MS,
    size=(848, 640),
    focal_length=500.0,
)
