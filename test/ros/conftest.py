"""The live tests need ROS and an install, which test/ros_env/run provides."""

import os

import pytest
from support import unavailable


class _WithoutRos(pytest.Module):
    def collect(self):
        unavailable("ROS is not set up: run `make test`, or test/ros_env/run python -m pytest")


def pytest_pycollect_makemodule(module_path, parent):
    if "SMC_PREFIX" not in os.environ:
        return _WithoutRos.from_parent(parent, path=module_path)
    return None


def pytest_itemcollected(item):
    """One at a time: two live tests could starve each other's nodes."""
    item.add_marker(pytest.mark.xdist_group("live"))


@pytest.fixture
def probe():
    from benchmarks.probe import Probe

    with Probe() as probe:
        yield probe
