"""What one scan says for a challenger against the pose that has been tracked or given."""

import numpy as np

from smc_localization.base.arrays import Floats, Mask, Records
from smc_localization.estimators.localizer.hypothesis import changes_from
from smc_localization.estimators.localizer.search import fits, merits

TIE = 0.06  # a difference in fit that chance explains
MERIT_TIE = 0.09  # and in merit, which also depends on where in their cells the walls lie
OVERTHROWN = 0.4  # the sum of a challenger's excess at which it wins
EVIDENT = 0.2  # the excess of one that `is_evident` just after a break

_MARGIN = 0.3  # by which a challenger must fit better
_LEAST_FIT, _STRICTNESS = 0.6, 3.0
_CLOSE = 0.65  # a closeness that whatever covers a lidar does not reach by chance
_SLIGHT_WEIGHT, _WEIGHT_IF_CLEAN = 0.3, 0.6
_ANCHORED = 0.4  # a share of hits with which a proven pose is not given up
_BY_CHANCE = 0.15  # and one that any pose may have
_NEAR_SHIFT, _NEAR_TURN, _NEAR_MARGIN, _NEAR_COST = 1.5, 1.0, 0.2, 1.0
_STEADY, _STEADY_NEAR_MARGIN = 0.1, 0.5
_UNCONTRADICTED, _BY_THROUGH, _FEW_THROUGH = 0.04, 6.0, 0.02
_CROWDED = 0.35  # a share of clutter
_FLAWLESS, _CLEANER, _BY_CLEANER = 0.8, 0.005, 3.0
_REFURNISHED, _CONFIRMED_WEIGHT = 0.25, 0.4  # the first is a share of hits


def is_near(incumbent: Records, rows: Records) -> Mask:
    """Say which hypotheses would be a correction of the incumbent, and no other place."""
    gaps = changes_from(incumbent["pose"][0], rows["pose"])
    return (np.hypot(gaps[:, 0], gaps[:, 1]) < _NEAR_SHIFT) & (abs(gaps[:, 2]) < _NEAR_TURN)


def has_twin(incumbent: Records, found: Records) -> bool:
    """Say whether another place fits the last scan well, and no worse than the incumbent."""
    if incumbent["clutter"][0] > _CROWDED or incumbent["change"][0] >= _STEADY:
        return False
    least = max(fits(incumbent)[0] - TIE, _FLAWLESS)
    return bool((fits(found)[~is_near(incumbent, found)] > least).any())


def is_evident(incumbent: Records, challengers: Records) -> Mask:
    """Say which challengers explain nearly all of a steady view, and the incumbent none of it.

    A lorry that pulls up is the likeness of many a wall, but leaves some beams on the true ones.
    """
    is_bare = incumbent["change"][0] < _STEADY and incumbent["hits"][0] < _BY_CHANCE
    return is_bare & (fits(challengers) > _FLAWLESS) & (challengers["closeness"] > _CLOSE)


def excess(
    incumbent: Records, challengers: Records, is_fresh: bool, after_break: bool, has_twins: bool
) -> Floats:
    """Return by how much each challenger fits the last scan better than it has to.

    incumbent: one row. is_fresh: it has yet to prove itself over some way.
    after_break: the view has lately jumped, so a kidnap is plausible.
    has_twins: no search has told it from all other places since it was given, or since that jump.
    """
    own, through = fits(challengers), float(incumbent["through"][0])
    better, cleaner = own - fits(incumbent), through - challengers["through"]
    far = np.minimum(better - _MARGIN, _STRICTNESS * (own - _LEAST_FIT + cleaner))
    if after_break:  # among changed look-alikes, the true pose wins only in the long run
        weight = np.where(challengers["through"] < _CLEANER, _WEIGHT_IF_CLEAN, _SLIGHT_WEIGHT)
        closer = challengers["closeness"] - incumbent["closeness"] - MERIT_TIE
        finer = merits(challengers) - merits(incumbent) - MERIT_TIE
        far = np.maximum(far, weight * np.minimum(finer, 2.0 * cleaner + np.maximum(closer, 0.0)))
    elif not is_fresh:  # an emptied aisle may look just like a wider one elsewhere
        far = np.minimum(far - _MARGIN, _STRICTNESS * (_ANCHORED - incumbent["hits"]))
    # Change seldom makes one place the very image of another, with nothing seen through a wall.
    gained = challengers["hits"] - incumbent["hits"]
    flawless = np.minimum(own - _FLAWLESS, _BY_CLEANER * (cleaner - _CLEANER))
    if has_twins:
        flawless = np.minimum(flawless, better - TIE)
    else:
        flawless = _CONFIRMED_WEIGHT * np.minimum(flawless, gained - _REFURNISHED)
    is_steady = incumbent["change"][0] < _STEADY  # a crowd can make any place fit for a moment
    far = np.where(is_steady & (own > _FLAWLESS), np.maximum(far, flawless), far)
    # A shift that trades one wall of an aisle for the other, which has moved, gains no hits.
    near = np.minimum(better - _NEAR_COST * challengers["through"], 1.5 * gained)
    # While one scan follows from the last, the pose has hardly slipped: the place has changed.
    if is_steady and not is_fresh:
        near = np.minimum(near - _STEADY_NEAR_MARGIN * challengers["hits"], own - _LEAST_FIT)
    else:
        near -= _NEAR_MARGIN * challengers["hits"]
    if not is_steady:  # people hide hits, and what is left to go by is the beams through walls
        near = np.maximum(near, np.minimum(cleaner - challengers["through"] - TIE, gained + TIE))
    # Where people hide the walls the incumbent fits badly, but nothing contradicts it.
    most = _UNCONTRADICTED if incumbent["trusted"][0] else OVERTHROWN / 2
    contradiction = _BY_THROUGH * max(through - _FEW_THROUGH, 0.0)
    most += contradiction
    far = np.minimum(far, _STRICTNESS * (challengers["closeness"] - _CLOSE) + contradiction)
    if incumbent["clutter"][0] > _CROWDED:
        most = min(most, OVERTHROWN / 2)
    return np.minimum(np.where(is_near(incumbent, challengers), near, far), most)
