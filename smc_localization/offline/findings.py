"""A calibration's findings, as a table and as parameters."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from smc_localization.base.parameter_files import format_parameters
from smc_localization.estimators.calibration.posterior import BIASES, Calibration
from smc_localization.estimators.calibration.steps import NOISES, noises_of
from smc_localization.models.motion import MotionParameters
from smc_localization.pipeline.fastslam import FastSlamSettings

_UNITS = {
    "distance_scale": "",
    "turn_scale": "",
    "turn_bias": "rad/m",
    "sensor_turn": "rad",
    "distance_noise": "m",
    "heading_noise": "rad",
    "turn_noise": "rad",
    "sideways_noise": "m",
    "sensor_distance_noise": "m",
    "sensor_angle_noise": "rad",
}
# What is left for the nodes to learn, since floors, loads and tyres change.
_LEAST_SCALE_ERROR, _LEAST_STEERING_ERROR = 0.02, 0.005


def learnt_values(calibration: Calibration, settings: MotionParameters) -> dict[str, float]:
    """Return the parameters that a calibration changes. What it cannot determine stays."""
    found = calibration.findings
    values = {name: found[name].value for name in (*BIASES, *NOISES) if found[name].determined}

    if "sideways_noise" in values:  # the nodes hold it at a share of the distance noise
        needed = values.pop("sideways_noise") * settings.distance_noise / noises_of(settings)[3]
        values["distance_noise"] = max(
            values.get("distance_noise", settings.distance_noise), needed
        )

    def doubt(name: str) -> float:
        return 0.5 * (found[name].high - found[name].low)

    if {"distance_scale", "turn_scale"} <= values.keys():
        # The nodes also take their prior for the sensor's turn from it.
        turn = 2.0 * abs(found["sensor_turn"].value)
        left = max(doubt("distance_scale"), doubt("turn_scale"), turn, _LEAST_SCALE_ERROR)
        values["scale_error"] = min(left, settings.scale_error)
    if "turn_bias" in values:
        left = max(doubt("turn_bias"), _LEAST_STEERING_ERROR)
        values["steering_error"] = min(left, settings.steering_error)
    ranges = found["sensor_distance_noise"]
    if isinstance(settings, FastSlamSettings) and ranges.determined and ranges.low > ranges.assumed:
        excess = ranges.value**2 - ranges.assumed**2
        values["landmark_sigma"] = math.sqrt(settings.landmark_sigma**2 + excess)
    declared = settings.declarations()
    return {
        name: float(f"{np.clip(value, *declared[name].limits or ()):.5g}")
        for name, value in values.items()
    }


def table(calibration: Calibration) -> list[list[str]]:
    """Return a heading, and a row for each finding."""
    rows = [["", "before", "estimate", "95 % interval", "unit"]]
    for name, (value, low, high, determined, assumed) in calibration.findings.items():
        if math.isnan(value):  # the sensor measures no such thing
            continue
        digits = max(1 - math.floor(math.log10(max(high - low, 1e-7))), 1)
        estimate = f"{value:.{digits}f}" if determined else "undetermined"
        interval = f"{low:.{digits}f} to {high:.{digits}f}"
        rows.append([name, f"{assumed:.3g}", estimate, interval, _UNITS[name]])
    return rows


def parameter_file(calibration: Calibration, values: Mapping[str, Any]) -> str:
    """Return the text of params.yaml, with the findings as a comment."""
    comments = [
        f"# {name}: {estimate} (95 %: {interval}) {unit}".rstrip() + "\n"
        for name, _, estimate, interval, unit in table(calibration)[1:]
    ]
    return "".join(comments) + format_parameters(values)
