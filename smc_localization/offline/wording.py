"""A pipeline's diagnostics and counters, as the summary and the report word them."""

from collections.abc import Mapping

_EVENTS = {
    "backward_odometry": "odometry dropped for a stamp that steps back",
    "backward_scans": "readings dropped for a stamp that steps back",
    "expired_scans": "readings dropped because no odometry covers them",
    "initial_poses": "initial poses applied",
    "invalid_covariances": "unusable covariances ignored",
    "invalid_frames": "transforms dropped for empty or equal frames",
    "invalid_poses": "poses dropped for unusable numbers",
    "invalid_scans": "readings dropped for unusable content",
    "late_scans": "readings dropped for coming too late, or before odometry began",
    "normalised_rotations": "quaternions brought to length 1",
    "odometry_frame_changes": "changes of odometry's frames",
    "odometry_in_other_frames": "odometry dropped for naming other frames",
    "odometry_jumps": "jumps of odometry bridged",
    "refused_initial_poses": "initial poses refused",
    "repeated_odometry": "odometry dropped for a repeated stamp",
    "repeated_scans": "readings dropped for a repeated stamp",
    "static_odometry": "odometry on /tf_static dropped",
    "stray_odometry": "odometry dropped for a stamp that leaps",
    "rival_odometry": "odometry dropped for coming from a second publisher",
    "time_jumps": "jumps back in time",
    "unmounted_scans": "readings dropped for lack of a mount or a CameraInfo",
}


def event_rows(counters: Mapping[str, int]) -> list[tuple[str, str, str]]:
    """Return each counter's name, count and meaning."""
    return [(n, f"{count:,}", _EVENTS.get(n, n.replace("_", " "))) for n, count in counters.items()]


def sensor_rows(details: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return each subject and its text. What is known "of" one follows it, without a subject."""
    rows, subjects = [], [key.removeprefix("sensor ") for key in details]
    traits = {
        key: (subject, key.removesuffix(f" of {subject}"))
        for subject in subjects
        for key in details
        if key.endswith(f" of {subject}")
    }
    for subject, (key, text) in zip(subjects, details.items(), strict=True):
        if key not in traits:
            rows.append((key, text))
            rows += [("", _trait(t, details[k])) for k, (of, t) in traits.items() if of == subject]
    return rows


def _trait(name: str, text: str) -> str:
    is_learnt = name == "noise" and "×" in text
    return f"{'noise, learnt as a factor on what was assumed' if is_learnt else name}: {text}"
