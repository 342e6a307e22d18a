"""The parameters of a node that saves a map."""

from dataclasses import dataclass

from smc_localization.base.parameters import Parameters, parameter


@dataclass(frozen=True)
class SavingParameters(Parameters):
    """All of them may change while the node runs."""

    save_path: str = parameter("landmarks.json", "Where the node saves the map.")
    replace_map: bool = parameter(False, "Allow replacing files that hold another map.")
    save_period: float = parameter(
        30.0,
        "How often the node saves the map, besides when it ends; 0 saves only on request.",
        "s",
        (0.0, 86_400.0),
    )
