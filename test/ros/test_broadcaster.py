"""map -> odom while the node is busy."""

from contextlib import closing

from tf2_msgs.msg import TFMessage

from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import stamp_of
from smc_localization.pipeline.parameters import NodeParameters
from smc_localization.ros.broadcaster import Broadcaster

SECOND = 10**9


def test_the_transform_outlasts_a_long_update_and_its_stamps_never_repeat(probe):
    heard = probe.listen("/tf", TFMessage)

    def sent():
        return [(stamp_of(t), t.transform.translation.x) for m in heard for t in m.transforms]

    with closing(Broadcaster(probe.node, NodeParameters(transform_tolerance=0.1))) as broadcaster:
        broadcaster.send("odom", Transform(1.0), 100 * SECOND, news=True)
        with broadcaster.kept_alive:
            probe.until(lambda: heard and sent()[-1][0] > 100.5 * SECOND)
        broadcaster.send("odom", Transform(2.0), 100 * SECOND + 1, news=True)  # from the backlog
        broadcaster.send("odom", Transform(3.0), 900 * SECOND, news=False)
        broadcaster.withhold()
        with broadcaster.kept_alive:
            probe.spin(0.3)
        broadcaster.send("odom", Transform(4.0), 5 * SECOND, news=True)  # a bag has looped
        probe.until(lambda: sent()[-1][1] == 4.0)

    *kept, after, looped = sent()
    assert {x for _, x in kept} == {1.0}
    assert kept == sorted(set(kept))
    assert (after, looped) == ((900_100_000_000, 3.0), (5_100_000_000, 4.0))
