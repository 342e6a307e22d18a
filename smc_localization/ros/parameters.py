"""A group of parameters as the ROS parameters of a node."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import Parameters

Group = TypeVar("Group", bound=Parameters)

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


class DeclaredParameters(Generic[Group]):
    """Checks what a node was given, declares the whole group, and vets later changes.

    The node must declare its overrides automatically, which is how misspelt names come to light.
    `objection` says why a parameter cannot change now, or nothing if it can.
    `translate` gives the group's values for the node's; names that it takes stay as they are.
    """

    def __init__(
        self,
        node: Node,
        group: type[Group],
        objection: Callable[[str], str],
        translate: Callable[[Mapping[str, Any]], dict[str, Any]] = dict,
    ) -> None:
        self._node, self._group = node, group
        self._objection, self._translate = objection, translate
        self._known: tuple[dict[str, Parameter], Group] | None = None
        given, values = self._values(), self.current().values()
        for name in given.keys() & values.keys():
            node.undeclare_parameter(name)
        declarations = [
            (
                name,
                values[name] if name in given else item.default,
                # Dynamic, or ROS would refuse 1 where 1.0 is meant.
                ParameterDescriptor(
                    description=item.description + (f" [{item.unit}]" if item.unit else ""),
                    additional_constraints=item.allowed,
                    dynamic_typing=True,
                ),
            )
            for name, item in group.declarations().items()
        ]
        node.declare_parameters("", declarations, ignore_override=True)
        node.add_on_set_parameters_callback(self._vet)

    def current(self) -> Group:
        """Return the group with the values that the node has now."""
        now = self._node.get_parameters_by_prefix("")
        if not self._known or self._known[0] != now:  # checking them all takes a millisecond
            self._known = now, self._group.from_values(self._translate(self._values()))
        return self._known[1]

    def _values(self) -> dict[str, Any]:
        return _ours(list(self._node.get_parameters_by_prefix("").values()))

    def _vet(self, changes: list[Parameter]) -> SetParametersResult:
        now, wanted = self._values(), _ours(changes)
        try:
            group = self._group.from_values(self._translate(now | wanted))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        for name, value in wanted.items():
            if value == now[name]:
                continue
            if len(wanted) == 1 and name not in group.declarations() and group == self.current():
                reason = f"{name} would have no effect: it is not needed, or another overrides it"
                return SetParametersResult(successful=False, reason=reason)
            if objection := self._objection(name):
                reason = f"{name} cannot change now: {objection}"
                return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)


def _ours(parameters: list[Parameter]) -> dict[str, Any]:
    return {p.name: p.value for p in parameters if p.name.split(".")[0] not in _ROS_OWN}
