"""Record a simulated drive as a ROS 2 bag, with its true poses.

example:
  smc simulate car_park --out drive
  smc fastslam drive/bag --params car --truth drive/truth.tum
"""

import shlex
from argparse import ArgumentParser, Namespace

from smc_localization.cli import options
from smc_localization.cli.console import progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_scene(parser)
    parser.add_argument(
        "--seed", type=options.seed, default=0, metavar="N", help="seed of noise and drift"
    )
    options.add_out(parser, "smc_drive")


def run(arguments: Namespace) -> int:
    """Write the bag and the truth."""
    from smc_localization.offline import out_folder
    from smc_localization.offline.bag_writer import write_bag
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.offline.tum import write_tum
    from smc_localization.sim.scenes import scene_named
    from smc_localization.sim.simulation import Simulation

    scene = scene_named(arguments.scene, arguments.layout)
    out_folder.claim(arguments.out, [out_folder.TRUTH], {})
    bag, truth = arguments.out / out_folder.BAG, arguments.out / out_folder.TRUTH
    drive = SimulatedDrive(Simulation(scene, arguments.seed))
    with progress_bar("Simulating", drive.messages(), drive.message_count) as messages:
        write_bag(bag, messages)
    write_tum(truth, drive.truth())
    command = ["smc", "fastslam", str(bag), "--params", scene.preset, "--truth", str(truth)]
    print(f"Recorded {scene.duration:.0f} s. To map it:\n  {shlex.join(command)}")
    return 0
