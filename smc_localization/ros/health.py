"""How an estimator is doing, told on `status`, on `/diagnostics` and in the log."""

import re
import time
from collections import Counter
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import String

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.ros import qos

_DIAGNOSTICS_PERIOD = 1.0
_START_UP = 2.0  # seconds in which waiting is no news, because discovery takes as long
_LOG_PERIOD, _RELAPSE = 30.0, 5.0
_FIGURES = ("particles", "ess", "entropy", "kl", "observations", "reinitialisations", "update_ms")


class Health:
    """The status and its reason. It lives as long as the node, so no stale status stays latched."""

    def __init__(self, node: Node) -> None:
        self.status = Status.WAITING
        self._node = node
        self._reason = ""
        self._estimate: Estimate | None = None
        self._status = node.create_publisher(String, "status", qos.LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", qos.STREAM)
        self._status.publish(String(data=self.status.value))
        self._quiet_until = time.monotonic() + _START_UP
        self._diagnosed_at = 0.0
        self._logged_at: dict[str, float] = {}
        self._log_is_gloomy = True  # the last status in the log is not `tracking`

    def note(self, estimate: Estimate) -> None:
        """Take the status of a filter update."""
        self._estimate = estimate
        self._set(estimate.status, estimate.reason)

    def wait(self, reason: str) -> None:
        """Become `waiting`."""
        self._set(Status.WAITING, reason)

    def restart(self, reason: str) -> None:
        """Become `waiting` as at the start, when it is not yet a fault."""
        self._estimate, self._quiet_until = None, time.monotonic() + _START_UP
        self.wait(reason)

    def warn(self, text: str) -> bool:
        """Log a warning and say so, unless one that differs only in numbers was logged lately."""
        if news := self._is_news(text):
            self._node.get_logger().warning(text)
        return news

    def report(
        self, faults: list[str], details: Callable[[], dict[str, str]], counters: Counter[str]
    ) -> None:
        """Log what is wrong and publish diagnostics, each if it is due."""
        now = time.monotonic()
        if self.status is Status.WAITING:
            faults = []  # the reason has them
        headline = ": ".join(filter(None, (self.status.value, self._reason)))
        if now >= self._quiet_until:
            if self.status is not Status.TRACKING:
                self._log_is_gloomy |= self.warn(headline)
            for text in faults:
                self.warn(text)
        if now < self._diagnosed_at + _DIAGNOSTICS_PERIOD:
            return
        if not self._diagnostics.get_subscription_count():
            return
        self._diagnosed_at = now
        values = {"status": self.status.value, **details()}
        if self._estimate:
            values |= {name: f"{getattr(self._estimate, name):.6g}" for name in _FIGURES}
        values |= {name: str(count) for name, count in sorted(counters.items())}
        item = DiagnosticStatus(
            level=self._level(faults),
            name=f"{self._node.get_name()}: localization",
            message="; ".join((headline, *faults)),
            hardware_id=self._node.get_fully_qualified_name(),
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[item])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def _level(self, faults: list[str]) -> bytes:
        if self.status is Status.TRACKING:
            return DiagnosticStatus.WARN if faults else DiagnosticStatus.OK
        return DiagnosticStatus.ERROR if self._estimate else DiagnosticStatus.WARN

    def _set(self, status: Status, reason: str) -> None:
        self._reason = reason
        if status is not self.status:
            self.status, self._diagnosed_at = status, 0.0
            self._status.publish(String(data=status.value))
            if status is Status.TRACKING and self._log_is_gloomy:
                self._log_is_gloomy = False
                # So that a relapse is logged too, and flapping only every few seconds.
                soon = time.monotonic() - _LOG_PERIOD + _RELAPSE
                self._logged_at = {gist: min(at, soon) for gist, at in self._logged_at.items()}
                self._node.get_logger().info(status.value)

    def _is_news(self, text: str) -> bool:
        now, gist = time.monotonic(), re.sub(r"\b\d[\d,.]*", "", text)
        self._logged_at = {old: at for old, at in self._logged_at.items() if at > now - _LOG_PERIOD}
        news = gist not in self._logged_at
        self._logged_at.setdefault(gist, now)
        return news
