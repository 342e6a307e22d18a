"""How a pipeline is asked to stop between two updates."""

from dataclasses import dataclass


@dataclass(slots=True)
class Interruption:
    """The number of the signal that has asked for a stop, or 0."""

    signal: int = 0
