"""A lifecycle manager, written from the protocol that Nav2's follows."""

import uuid

from bond.msg import Status
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState

_GOALS = {
    "configure": State.PRIMARY_STATE_INACTIVE,
    "activate": State.PRIMARY_STATE_ACTIVE,
    "deactivate": State.PRIMARY_STATE_INACTIVE,
    "cleanup": State.PRIMARY_STATE_UNCONFIGURED,
}


class Manager:
    def __init__(self, probe, name):
        self._probe, self._name, self._instances = probe, name, []
        self._heard = probe.listen("bond", Status)
        self._publisher = probe.publisher("bond", "bond/msg/Status")
        self.active = None  # what it says on the bond; None while it has none
        probe.node.create_timer(0.1, self._beat)

    @property
    def state(self):
        return self._probe.call(f"{self._name}/get_state", GetState).current_state.id

    @property
    def beats(self):
        """What the node has said on the bond."""
        return [
            m for m in self._heard if m.id == self._name and m.instance_id not in self._instances
        ]

    def change(self, name):
        """Make a transition, and say whether it reached its state."""
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        done = self._probe.call(f"{self._name}/change_state", ChangeState, transition=transition)
        return done.success and self.state == _GOALS[name]

    def activate(self):
        """Activate the node, form a bond, and return the node's instance."""
        old = {beat.instance_id for beat in self.beats}
        assert self.change("activate")
        self._instances.append(str(uuid.uuid4()))
        self.active = True
        self._probe.until(lambda: self.beats and self.beats[-1].instance_id not in old)
        # Until the node has had time to hear us, and other servers' bonds ending.
        count = len(self.beats)
        self._probe.until(lambda: len(self.beats) > count + 3)
        assert self.beats[-1].active
        return self.beats[-1].instance_id

    def _beat(self):
        if self.active is not None:
            own = self._instances[-1]
            self._publisher.publish(Status(id=self._name, instance_id=own, active=self.active))
            self._publisher.publish(Status(id=f"{self._name}2", instance_id="other", active=False))
