"""nav2_amcl's parameters, as the localizer's own. Those that have one name in both pass through."""

import math
from collections.abc import Mapping
from typing import Any

from smc_localization.base.parameters import Declaration, nearest
from smc_localization.pipeline.localizer import LocalizerSettings

_RENAMED = {
    "base_frame_id": "base_frame",
    "odom_frame_id": "odom_frame",
    "global_frame_id": "map_frame",
    "scan_topic": "scan_topics",
    "autostart_node": "autostart",
}
# An alpha is a variance, and Nav2's default stands for our default.
_ALPHAS = {"alpha1": "turn_noise", "alpha2": "heading_noise", "alpha3": "distance_noise"}
_USUAL_ALPHA, _NOISE_FACTORS = 0.2, (0.25, 5.0)
_POSE = "initial_pose.x", "initial_pose.y", "initial_pose.yaw"
_READ = {
    **dict.fromkeys((*_ALPHAS, *_POSE), 0.0),
    "set_initial_pose": False,
    "tf_broadcast": True,
    "robot_model_type": "",
    "random_seed": -1,
}
_NOT_NEEDED = {
    "allow_parameter_qos_overrides", "bond_disable_heartbeat_timeout",
    "alpha4", "alpha5", "beam_skip_distance", "beam_skip_error_threshold", "beam_skip_threshold",
    "do_beamskip", "freespace_downsampling", "initial_pose.z", "initialize_at_saved_pose",
    "introspection_mode", "lambda_short", "laser_likelihood_max_dist", "laser_model_type",
    "max_beams", "recovery_alpha_fast", "recovery_alpha_slow", "resample_interval", "sigma_hit",
    "z_hit", "z_max", "z_rand", "z_short",
    *(f"initial_pose.covariance_{axes}" for axes in ("x", "y", "yaw", "xy", "xyaw", "yyaw")),
}  # fmt: skip
_AMCL_ONLY = {*_RENAMED, *_READ, *_NOT_NEEDED}


def translate(values: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the values under our names, and the keys that are not needed.

    Where a setting is given under both names, ours counts unless it is the default. Beside any of
    AMCL's own keys, an unknown one is taken for another release's, and is no error.
    """
    declared = LocalizerSettings.declarations()
    is_amcls = not _AMCL_ONLY.isdisjoint(values)
    own, unneeded = _from_amcl(values), []
    for name, value in values.items():
        if name in _NOT_NEEDED or (name == "initial_pose" and is_amcls and type(value) is list):
            unneeded.append(name)
        elif name in declared:
            if name not in own or value != declared[name].default:
                own[name] = value
        elif name in _AMCL_ONLY:
            continue
        elif _is_fastslams(name):  # as in a preset, or a file for both nodes
            unneeded.append(name)
        elif is_amcls:
            unneeded.append(f"{name} (unknown{nearest(name, [*declared, *sorted(_AMCL_ONLY)])})")
        else:
            own[name] = value
    return own, sorted(unneeded)


def not_needed(keys: list[str]) -> str:
    """Return the line that tells of them."""
    return f"these parameters are not needed, and are ignored: {', '.join(keys)}"


def _from_amcl(values: Mapping[str, Any]) -> dict[str, Any]:
    declared = LocalizerSettings.declarations()
    own = {
        ours: declared[ours].checked(name, values[name])
        for name, ours in _RENAMED.items()
        if name in values
    }
    read = {
        name: Declaration(default, "").checked(name, values.get(name, default))
        for name, default in _READ.items()
    }
    for name, ours in _ALPHAS.items():
        if name in values:
            factor = math.sqrt(max(read[name], 0.0) / _USUAL_ALPHA)
            least, most = _NOISE_FACTORS
            own[ours] = declared[ours].default * min(max(factor, least), most)
    if read["set_initial_pose"]:
        own["initial_pose"] = " ".join(repr(read[name]) for name in _POSE)
    if "tf_broadcast" in values:
        own["publish_tf"] = "always" if read["tf_broadcast"] else "never"
    if model := read["robot_model_type"].lower():
        # Of a plug-in that we do not know, assume the least.
        own["motion_model"] = "differential" if "diff" in model else "omnidirectional"
    if read["random_seed"] >= 0:
        own["seed"] = read["random_seed"]
    return own


def _is_fastslams(name: str) -> bool:
    from smc_localization.pipeline.fastslam import FastSlamSettings  # slow to import

    return name in FastSlamSettings.declarations()
