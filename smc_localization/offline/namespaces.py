"""Choosing among topics by their names."""

from collections.abc import Sequence
from itertools import takewhile

from smc_localization.base.errors import InputError
from smc_localization.pipeline.messages import bare


def one(choices: list[str], what: str, parameter: str, otherwise: str = "") -> list[str]:
    """Return at most one choice, or ask the user to choose."""
    if len(choices) > 1:
        raise InputError(
            f"{what} could be {' or '.join(choices)}: choose with -p {parameter}:=TOPIC{otherwise}"
        )
    return choices


def ending_in(topics: Sequence[str], name: str) -> list[str]:
    """Return the topics of this name, in any namespace."""
    return [topic for topic in topics if f"/{topic}".endswith(f"/{name}")]


def shared_depth(*topics: str) -> int:
    """Return how many levels of namespace the topics share."""
    levels = zip(*(bare(topic).split("/")[:-1] for topic in topics), strict=False)
    return len(list(takewhile(lambda level: len(set(level)) == 1, levels)))


def nearest(choices: Sequence[str], anchors: Sequence[str]) -> list[str]:
    """Return the choices that share the most of their namespace with all the anchors."""
    shared = [shared_depth(topic, *anchors) if anchors else 0 for topic in choices]
    return [topic for topic, depth in zip(choices, shared, strict=True) if depth == max(shared)]


def above(choices: Sequence[str], anchors: Sequence[str]) -> list[str]:
    """Return the choices whose namespace holds all the anchors."""
    return [topic for topic in choices if shared_depth(topic, *anchors) == shared_depth(topic)]


def of_other_robots(topics: Sequence[str], own: Sequence[str], rivals: Sequence[str]) -> set[str]:
    """Return the topics that lie nearer to a rival than to `own`, if others lie nearer to `own`."""
    foreign = set()
    for rival in rivals if own else ():
        leads = {t: max(shared_depth(t, o) for o in own) - shared_depth(t, rival) for t in topics}
        if any(lead > 0 for lead in leads.values()):
            foreign |= {topic for topic, lead in leads.items() if lead < 0}
    return foreign
