"""Finding odometry's two frames in the TF tree."""

from itertools import pairwise
from typing import NamedTuple

from smc_localization.geometry.buffer import SECOND, TransformBuffer
from smc_localization.pipeline.parameters import InputParameters

_TOPIC_GRACE = SECOND  # how long the topic has to name the frames before TF's are guessed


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


def find_frames(
    transforms: TransformBuffer,
    sensor: str,
    topic: Frames | None,
    parameters: InputParameters,
    final: bool,
) -> Frames | str:
    """Return odometry's frames, or why they are not known.

    `topic`: those that odometry's topic names, if it has spoken. `final`: nothing more will come.
    """
    given, wanted = Frames(parameters.odom_frame, parameters.base_frame), parameters.odom_source
    choices = choices_in_tf(transforms, sensor, given) if wanted != "topic" else []
    if topic:
        named = Frames(given.odom or topic.odom, given.base or topic.base)
        in_tf = len(choices) == 1 and (given.odom or choices[0].named_like_odometry)
        return choices[0] if in_tf and not link_below(transforms, named) else named
    if len(choices) > 1:
        listed = " or ".join(map(str, choices))
        return f"odometry in TF could be {listed}: set odom_frame and base_frame"
    if choices:
        (frames,) = choices
        first, last = transforms.span(*frames) or (0, 0)
        sure = given.odom or frames.named_like_odometry or wanted == "tf"
        if sure or final or last - first >= _TOPIC_GRACE:
            return frames
    on_topic = f"nothing usable has arrived on {parameters.odom_topic}"
    down_to = f"{given.odom or 'an odom frame'} to {given.base or sensor or 'a sensor'}"
    on_tf = f"TF has no moving transform from {down_to}"
    if given.base or given.odom:
        on_tf += " (see odom_frame and base_frame, or AMCL's odom_frame_id and base_frame_id)"
    reasons = {"topic": on_topic, "tf": on_tf, "auto": f"{on_topic}, and {on_tf}"}
    return f"no odometry: {reasons[wanted]}"
