"""From the messages of radars and 3-D lidars to the front ends' arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from smc_localization.geometry.buffer import SECOND
from smc_localization.models.cloud import Cloud
from smc_localization.models.radar import Returns
from smc_localization.pipeline.messages import Message, stamp_of

MOST_POINTS, MOST_RETURNS = 4_000_000, 20_000

Columns: TypeAlias = dict[str, NDArray[Any]]

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
# Each in the order of preference.
_DOPPLERS = (
    "doppler_velocity", "doppler", "range_rate", "radial_speed", "radial_velocity", "v_doppler_mps",
    "velocity", "v_r", "vr", "v",
)  # fmt: skip
_STRENGTHS = "rcs", "amplitude", "power", "snr", "snr_db", "intensity"
_SWEEPS = SECOND // 200, SECOND // 2
_TIMES = "time", "t", "timestamp", "time_stamp", "offset_time"


def is_radar(message: Message) -> bool:
    """Say whether a PointCloud2 has Doppler, and is too sparse for a lidar that measures it."""
    names = {field.name.lower() for field in message.fields}
    if "u" in names:  # then v is a pixel
        names.discard("v")
    has_doppler = bool(names.intersection(_DOPPLERS)) or names >= {"vx", "vy"}
    return has_doppler and message.width * message.height <= MOST_RETURNS


def read_cloud(message: Message) -> tuple[Cloud, int] | str:
    """Return a lidar's PointCloud2 and how long its sweep lasts, or what is wrong with it."""
    columns = _columns(message, MOST_POINTS, "xyz")
    if isinstance(columns, str):
        return columns
    times = next((columns[name] for name in _TIMES if name in columns), np.zeros(0))
    with np.errstate(all="ignore"):
        points = np.array([columns[axis] for axis in "xyz"], np.float32).reshape(3, -1)
        shares, duration = _sweep(times.flatten(), stamp_of(message))
    return Cloud(points, shares), duration


def _sweep(times: NDArray[Any], stamp: int) -> tuple[NDArray[np.float32], int]:
    """Return each point's share of the time from the stamp to the sweep's far end, and that time.

    Drivers count seconds or nanoseconds, from the stamp or from the epoch.
    """
    if len(times):
        ends = np.array((np.fmin.reduce(times), np.fmax.reduce(times)), float)
        for unit, start in ((SECOND, 0), (SECOND, stamp), (1, 0), (1, stamp)):
            duration = max(ends * unit - start, key=abs)
            if ends[0] < ends[1] and _SWEEPS[0] < abs(duration) < _SWEEPS[1]:
                shares = (times - np.float64(start / unit) if start else times).astype(np.float32)
                shares *= np.float32(unit / duration)
                return shares, round(duration)
    return np.zeros(0, np.float32), 0


def read_radar(message: Message) -> tuple[Returns, int] | str:
    """Return the returns of a RadarScan or a PointCloud2, or what is wrong with it."""
    if hasattr(message, "returns"):
        return _read_radar_scan(message)
    columns = _columns(message, MOST_RETURNS, "xy")
    if isinstance(columns, str):
        return columns
    zeros = np.zeros(columns["x"].shape)

    def first_of(*names: str, otherwise: float = 0.0) -> NDArray[Any]:
        return (
            next((columns[name] for name in names if name in columns), otherwise) + zeros
        ).ravel()

    with np.errstate(all="ignore"):
        x, y, z = map(first_of, "xyz")
        dopplers = first_of(*_DOPPLERS, otherwise=np.nan)
        tracked = columns.keys() >= {"vx", "vy"} and columns.keys().isdisjoint(_DOPPLERS)
        if tracked:
            along = x * first_of("vx") + y * first_of("vy") + z * first_of("vz")
            dopplers = along / np.sqrt(x * x + y * y + z * z)
        return Returns(np.column_stack((x, y, z)), dopplers, first_of(*_STRENGTHS), tracked), 0


def _read_radar_scan(message: Message) -> tuple[Returns, int] | str:
    if len(message.returns) > MOST_RETURNS:
        return f"have over {MOST_RETURNS:,} returns"
    rows = [
        (one.range, one.azimuth, one.elevation, one.doppler_velocity, one.amplitude)
        for one in message.returns
    ]
    # As on the wire, so that a message gives the same result whether or not it was sent.
    table = np.array(rows, np.float32).reshape(-1, 5).astype(float)
    ranges, azimuths, elevations, dopplers, amplitudes = table.T
    elevations = np.nan_to_num(elevations)  # a radar that measures none
    with np.errstate(invalid="ignore"):
        flat = np.cos(elevations)
        rays = np.array((flat * np.cos(azimuths), flat * np.sin(azimuths), np.sin(elevations)))
        return Returns((rays * np.maximum(ranges, 0.0)).T, dopplers, amplitudes), 0


def _columns(message: Message, most: int, needed: str) -> Columns | str:
    """Return a view of each field of a PointCloud2 by its name in lower case, or what is wrong."""
    shape = height, width = int(message.height), int(message.width)
    if height * width > most:
        return f"have over {most:,} points"
    if not height * width:  # drivers leave the fields out then
        return {name: np.zeros(0) for name in needed}
    data, step = np.frombuffer(message.data, np.uint8), int(message.point_step)
    row_step = max(int(message.row_step), width * step)  # some drivers leave it at zero
    columns = {}
    for field in message.fields:
        if field.datatype not in _TYPES:
            continue
        kind = np.dtype((">" if message.is_bigendian else "<") + _TYPES[field.datatype])
        end = int(field.offset) + kind.itemsize
        if end > step:
            return f"have a field, {field.name}, that ends past their point_step"
        if (height - 1) * row_step + (width - 1) * step + end > len(data):
            return f"hold fewer than the {height * width:,} points that they state"
        columns[field.name.lower()] = np.ndarray(shape, kind, data, field.offset, (row_step, step))
    missing = [name for name in needed if name not in columns]
    return f"have no field {' or '.join(missing)}" if missing else columns
