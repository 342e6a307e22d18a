"""Finding odometry's two frames in the TF tree."""

from itertools import pairwise
from typing import NamedTuple

from smc_localization.geometry.buffer import TransformBuffer


class Frames(NamedTuple):
    """The fixed frame of odometry, and the frame that moves in it."""

    odom: str
    base: str

    def __str__(self) -> str:
        return f"{self.odom} -> {self.base}"

    @property
    def named_like_odometry(self) -> bool:
        """Whether the name alone tells this from a turret's joint, say."""
        return "odom" in self.odom.rpartition("/")[2].lower()


def moving_links(transforms: TransformBuffer, frame: str) -> list[Frames]:
    """Return the transforms above a frame that are not static, from the frame upwards."""
    return [
        Frames(parent, child)
        for child, parent in pairwise([frame, *transforms.ancestors(frame)])
        if (track := transforms.track(child)) and not track.static
    ]


def link_below(transforms: TransformBuffer, frames: Frames) -> Frames | None:
    """Return the highest moving transform from odom down to the base, if TF has such a chain."""
    above = transforms.ancestors(frames.base)
    if frames.odom not in above:
        return None
    within = above[: above.index(frames.odom) + 1]
    links = [link for link in moving_links(transforms, frames.base) if link.odom in within]
    return links[-1] if links else None


def choices_in_tf(transforms: TransformBuffer, sensor: str, given: Frames) -> list[Frames]:
    """Return the frames that could be odometry's. Those that are `given` are kept."""
    if given.odom:
        link = link_below(transforms, Frames(given.odom, given.base or sensor))
        links = [link] if link else []
    else:
        links = moving_links(transforms, given.base or sensor)
        links = [link for link in links if link.named_like_odometry] or links
    return [Frames(given.odom or link.odom, given.base or link.base) for link in links]
