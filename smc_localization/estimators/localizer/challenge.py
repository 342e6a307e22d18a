"""What one scan says for a challenger against the pose that has been tracked or given."""

import numpy as np

from smc_localization.base.arrays import Floats, Mask, Records
from smc_localization.estimators.localizer.hypothesis import changes_from
from smc_localization.estimators.localizer.search import fits

TIE = 0.06  # a difference in fit that chance explains
OVERTHROWN = 0.4  # the sum of a challenger's excess at which it wins

_MARGIN, _FRESH_MARGIN = 0.65, 0.3  # by which a challenger must fit better
_LEAST_FIT, _STRICTNESS = 0.6, 3.0
_SLIGHT_WEIGHT, _FLAWLESS = 0.3, 0.85
_NEAR_SHIFT, _NEAR_TURN, _NEAR_MARGIN = 1.2, 0.6, 0.15
_UNCONTRADICTED, _BY_THROUGH, _FEW_THROUGH = 0.04, 6.0, 0.02
_CROWDED = 0.3  # a share of clutter


def is_near(incumbent: Records, rows: Records) -> Mask:
    """Say which hypotheses would be a correction of the incumbent, and no other place."""
    gaps = changes_from(incumbent["pose"][0], rows["pose"])
    return (np.hypot(gaps[:, 0], gaps[:, 1]) < _NEAR_SHIFT) & (abs(gaps[:, 2]) < _NEAR_TURN)


def excess(incumbent: Records, challengers: Records, is_fresh: bool, after_break: bool) -> Floats:
    """Return by how much each challenger fits the last scan better than it has to.

    incumbent: one row. is_fresh: it has yet to prove itself over some way.
    after_break: the view has lately jumped, so a kidnap is plausible.
    """
    own, through = fits(challengers), float(incumbent["through"][0])
    better, cleaner = own - fits(incumbent), through - challengers["through"]
    margin = _FRESH_MARGIN if is_fresh else _MARGIN
    far = np.minimum(better - margin, _STRICTNESS * (own - _LEAST_FIT + cleaner))
    # Among look-alikes the true pose wins only in the long run. Without a break it must be flawless.
    slight = better - TIE if after_break else np.minimum(better - _FRESH_MARGIN, own - _FLAWLESS)
    far = np.maximum(far, _SLIGHT_WEIGHT * np.minimum(slight, 2.0 * cleaner))
    # A shift that trades one wall of an aisle for the other, which has moved, gains no hits.
    near = np.minimum(better, 1.5 * (challengers["hits"] - incumbent["hits"])) - _NEAR_MARGIN
    # Where people hide the walls the incumbent fits badly, but nothing contradicts it.
    most = _UNCONTRADICTED + _BY_THROUGH * max(through - _FEW_THROUGH, 0.0)
    if incumbent["clutter"][0] > _CROWDED:
        most = min(most, OVERTHROWN / 2)
    return np.minimum(np.where(is_near(incumbent, challengers), near, far), most)
