"""The `simulator` node: a scene's sensors and ground truth, and the clock that they run on."""

import time
from dataclasses import dataclass

from geometry_msgs.msg import Twist
from rosgraph_msgs.msg import Clock

from smc_localization.base.parameters import parameter
from smc_localization.geometry.buffer import SECOND
from smc_localization.pipeline.messages import Message
from smc_localization.ros import process, qos
from smc_localization.ros.conversion import set_time
from smc_localization.ros.names import full_name
from smc_localization.ros.scene_node import SceneNode, SceneParameters
from smc_localization.sim.scenes import SCENES, scene_named
from smc_localization.sim.simulation import Simulation

_TWIST = "geometry_msgs/msg/Twist"
_STANDING = 0.0, 0.0, 0.0
_FASTEST = 1e3  # m/s and rad/s together; more, or not a number, is a fault of the sender
_COMMAND_LIFE = SECOND // 2
_MOST_STEPS_AT_ONCE = 4
_WATCH_PERIOD, _LOG_PERIOD = 2.0, 30.0  # seconds
_LEAST_PACE = 0.7  # of `speed`


@dataclass(frozen=True)
class SimulatorParameters(SceneParameters):
    """What is simulated, and how fast."""

    scene: str = parameter("park", "The place and the vehicle.", choices=tuple(SCENES))
    sensors: str = parameter("", "The sensors to run, comma-separated; empty runs all of them.")
    start: float = parameter(0.0, "Metres along the route to set off from.", limits=(0.0, 1e6))
    mavros: bool = parameter(False, "Send odometry in a frame called map, and not through TF.")
    speed: float = parameter(1.0, "Simulated seconds per second.", limits=(0.05, 50.0))
    wait_for_estimator: bool = parameter(False, "Stand still until `status` is not waiting.")


class SimulatorNode(SceneNode[SimulatorParameters]):
    """Stamps start at the present, so at speed 1 they also suit nodes on the wall clock."""

    def __init__(self) -> None:
        super().__init__("simulator", SimulatorParameters)
        settings = self.settings
        scene = scene_named(settings.scene, 0, settings.sensors or None, settings.mavros)
        self._simulation = Simulation(scene, settings.seed, time.time_ns(), settings.start)
        self.advertise(self._simulation.types)
        self._clock_output = self.create_publisher(Clock, "/clock", qos.NEWEST)
        self._command, self._commanded_at = _STANDING, 0
        if settings.driver == "cmd_vel":
            self.create_subscription(Twist, "cmd_vel", self._on_command, qos.SENSOR)
        if settings.wait_for_estimator:
            self.hold_for_estimator()
        self._started_at = time.monotonic_ns() - (time.time_ns() - self._simulation.start_ns)
        process.wall_timer(self, self._simulation.period_ns / SECOND / settings.speed, self._tick)
        self._watched = time.monotonic_ns(), self._simulation.stamp
        process.wall_timer(self, _WATCH_PERIOD, self._watch)

    def _watch(self) -> None:
        warn, settings = self.get_logger().warning, self.settings
        (then, before), self._watched = self._watched, (time.monotonic_ns(), self._simulation.stamp)
        period = self._simulation.period_ns
        speed = (self._watched[1] - before + period) / (self._watched[0] - then)
        if speed < _LEAST_PACE * settings.speed:
            text = f"the simulation runs at speed {speed:.2g}, not {settings.speed:g}: lower speed"
            warn(f"{text}, or give the other nodes use_sim_time", throttle_duration_sec=_LOG_PERIOD)
        if self.count_publishers("/clock") > 1 and self.count_subscribers("/clock"):
            warn("another node also publishes /clock: stop it", throttle_duration_sec=_LOG_PERIOD)
        sent = {info.topic_type for info in self.get_publishers_info_by_topic("cmd_vel")}
        if settings.driver == "cmd_vel" and (others := sent - {_TWIST}):
            text = f"{full_name(self, 'cmd_vel')} is not read: it is {min(others)}, not {_TWIST}"
            warn(text, throttle_duration_sec=_LOG_PERIOD)

    def _on_command(self, message: Message) -> None:
        command = message.linear.x, message.linear.y, message.angular.z
        self._command = command if sum(map(abs, command)) < _FASTEST else _STANDING
        self._commanded_at = self._simulation.stamp

    def _tick(self) -> None:
        simulation = self._simulation
        due = (time.monotonic_ns() - self._started_at) * self.settings.speed
        for _ in range(_MOST_STEPS_AT_ONCE):
            if simulation.stamp - simulation.start_ns > due:
                return
            self._step()

    def _step(self) -> None:
        simulation, clock = self._simulation, Clock()
        set_time(clock.clock, simulation.stamp)
        self._clock_output.publish(clock)
        if self.held:  # or a drone's odometry would drift for as long as the kernels compile
            simulation.odometer.reset()
        self.send(simulation.step(self._current_command()))

    def _current_command(self) -> tuple[float, float, float] | None:
        if self.held:
            return _STANDING
        if self.settings.driver == "route":
            return None
        fresh = self._simulation.stamp - self._commanded_at <= _COMMAND_LIFE
        return self._command if fresh else _STANDING
