"""Topics under the names that a user finds with `ros2 topic list`."""

from typing import TypeVar

from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from smc_localization.pipeline.parameters import InputParameters

Settings = TypeVar("Settings", bound=InputParameters)


def full_name(node: Node, topic: str, remapped: bool = True) -> str:
    """Return a topic with the node's namespace and remapping, if they make a difference."""
    validate_topic_name(topic)
    resolved: str = node.resolve_topic_name(topic, only_expand=not remapped)
    return topic if resolved == f"/{topic}" else resolved


def topics_in(listed: str) -> list[str]:
    """Return the topics of a parameter."""
    return listed.replace(",", " ").split()


def with_full_names(node: Node, settings: Settings) -> Settings:
    """Return the settings for a pipeline, whose messages then name the real topics."""
    group, values = type(settings), settings.values()
    names = [name for name in values if name.endswith(("_topic", "_topics"))]

    for name in names:
        if name.endswith("_topic"):  # it is one, and cannot be left out
            validate_topic_name(values[name])

    def full(topics: str, remapped: bool) -> str:
        return ",".join(full_name(node, t, remapped) for t in topics_in(topics))

    # The defaults move into the namespace too, so that a default topic may still be silent.
    defaults = {name: full(getattr(group, name), False) for name in names}
    in_namespace: type[Settings] = type(group.__name__, (group,), defaults)
    return in_namespace.from_values(values | {name: full(values[name], True) for name in names})
