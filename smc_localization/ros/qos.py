"""The quality of service of the nodes' topics."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# A best-effort subscriber hears every publisher. A short queue keeps latency bounded under load.
SENSOR = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
# Odometry must outlast the longest update, because scans cannot be used without it.
ODOMETRY = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
# A reliable publisher is heard by every subscriber.
STREAM = QoSProfile(depth=100)
NEWEST = QoSProfile(depth=1)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ALL_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
