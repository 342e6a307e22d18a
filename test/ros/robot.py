"""A node as its own process, on a simulated robot whose messages can be spoilt."""

import math
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticStatus
from pipeline.faults import GRID, SCENE, SECOND, Drive
from ros.heard import pose_of

from benchmarks.probe import node_command
from smc_localization.maps.grid_file import write_grid
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros.conversion import message_class

