from types import SimpleNamespace

import numpy as np
import pytest

from smc_localization.pipeline.clouds import is_radar, read_cloud, read_radar
from smc_localization.sim.messages import cloud_message, radar_message

POINTS = np.array([(3, 4, 0), (12, 0, 5), (0, -2, 0), (6, 8, 0)], float)
DOPPLERS, STRENGTHS = (1.5, -2.0, 0.0, 0.25), (10, -3, 0, 7)


def cloud(order="<", height=1, row_padding=0, **columns):
    """Return a cloud whose fields, each a type and its values, lie unaligned between padding."""
    columns = {axis: ("f4", POINTS[:, k]) for k, axis in enumerate("xyz")} | columns
    formats = [order + kind for kind, _ in columns.values()]
    offsets = [1 + 9 * k for k in range(len(columns))]
    layout = {"names": list(columns), "formats": formats, "offsets": offsets}
    points = np.zeros(4, layout | {"itemsize": offsets[-1] + 11})
    for name, (_, values) in columns.items():
        points[name] = values
    message = cloud_message(0, points.reshape(height, -1)).body
    rows = np.pad(message.data.reshape(height, -1), ((0, 0), (0, row_padding)), constant_values=255)
    message.data, message.row_step, message.is_bigendian = (
        rows.tobytes(),
        len(rows[0]),
        order == ">",
    )
    return message


@pytest.mark.parametrize("layout", [{}, {"order": ">"}, {"height": 2, "row_padding": 7}])
@pytest.mark.parametrize(
    ("doppler", "strength", "kind"),
    [
        ("velocity", "intensity", "f4"),
        ("range_rate", "rcs", "i1"),
        ("v", "RCS", "i1"),
        ("radial_speed", "snr", "f8"),
        ("Doppler", "Power", "i2"),
    ],
)
def test_each_drivers_cloud_gives_the_same_returns(layout, doppler, strength, kind):
    message = cloud(**layout, **{doppler: ("f4", DOPPLERS), strength: (kind, STRENGTHS)})
    returns, _ = read_radar(message)
    assert is_radar(message)
    assert returns.points.tolist() == POINTS.tolist()
    assert (tuple(returns.dopplers), tuple(returns.strengths)) == (DOPPLERS, STRENGTHS)


@pytest.mark.parametrize(
    ("name", "kind", "unit", "start", "duration"),
    [
        ("time", "f4", 1, 0, 0.1),
        ("time", "f4", 1, 0, -0.1),
        ("t", "u4", 1e9, 0, 0.1),
        ("timestamp", "f8", 1, 1.7e9, 0.1),
        ("timestamp", "f8", 1e9, 1.7e9, 0.1),
    ],
)
def test_each_drivers_times_give_the_sweep(name, kind, unit, start, duration):
    shares = np.array((0, 0.25, 1, 0.5))
    message = cloud(">", 2, 3, **{name: (kind, (start + shares * duration) * unit)})
    message.header.stamp.sec = 1_700_000_000
    found, nanoseconds = read_cloud(message)
    assert found.points.T.tolist() == POINTS.tolist()
    assert found.shares == pytest.approx(shares, abs=1e-4)
    assert nanoseconds == pytest.approx(duration * 1e9, rel=1e-4)


@pytest.mark.parametrize("times", [0, np.nan, 12345.6, np.inf])
def test_times_that_are_no_sweep_are_ignored(times):
    message = cloud(time=("f8", times))
    message.header.stamp.nanosec = 10**8
    found, nanoseconds = read_cloud(message)
    assert (len(found.shares), nanoseconds) == (0, 0)


def test_cartesian_velocities_are_projected_on_the_ray():
    message = cloud(vx=("f4", 5), vy=("f4", -10), vx_comp=("f4", 0), vy_comp=("f4", 0))
    assert is_radar(message)
    assert read_radar(message)[0].dopplers == pytest.approx((-5, 60 / 13, 10, -5))


def test_a_radar_scan_is_turned_into_points():
    rows = [(5, np.arctan2(4, 3), np.nan, 1, 9), (13, 0, np.arctan2(5, 12), -2, 8)]
    returns, _ = read_radar(radar_message(0, rows).body)
    assert returns.points == pytest.approx(POINTS[:2], abs=1e-5)
    assert returns.dopplers.tolist() == [1, -2]


def test_a_cloud_without_doppler_is_read_but_is_not_taken_for_a_radars():
    message = cloud(intensity=("f4", 1), u=("u2", 1), v=("u2", 2))
    assert not is_radar(message)
    assert np.isnan(read_radar(cloud())[0].dopplers).all()


def test_an_empty_cloud_needs_no_fields():
    message = SimpleNamespace(**vars(cloud()) | {"width": 0, "fields": [], "data": b""})
    assert read_radar(message)[0].points.shape == (0, 3)
    assert read_cloud(message)[0].points.shape == (3, 0)


def test_a_row_step_of_zero_and_missing_padding_at_the_end_do_no_harm():
    message = cloud(height=2)
    message.row_step, message.data = 0, message.data[:-7]
    assert read_radar(message)[0].points.tolist() == POINTS.tolist()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": bytes(100)}, "fewer than the 4 points"),
        ({"point_step": 12}, "y, that ends past"),
        ({"fields": []}, "no field x or y"),
        ({"width": 2**31, "height": 2**31}, "over 20,000"),
    ],
)
def test_a_damaged_cloud_is_refused_with_the_reason(change, words):
    assert words in read_radar(SimpleNamespace(**vars(cloud()) | change))
