"""One frame of one sensor, as estimators take it."""

from typing import NamedTuple

from smc_localization.base.arrays import Records
from smc_localization.geometry.transform import Transform
from smc_localization.models.view import NO_VIEW, View


class Sighting(NamedTuple):
    """The landmarks that a sensor saw at one moment, and where it saw none."""

    mount: Transform  # the level frame of `observations` and `view`, in the base frame
    observations: Records  # of OBSERVATION
    view: View = NO_VIEW
