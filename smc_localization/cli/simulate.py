"""Record a simulated drive as a ROS 2 bag, with its true poses.

examples:
  smc simulate car_park --out drive
  smc fastslam drive/bag --params car --truth drive/truth.tum
  smc simulate drone_tags --mavros --start 20
"""

import shlex
from argparse import ArgumentParser, Namespace

from smc_localization.cli import drive, options
from smc_localization.cli.console import progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    drive.add_arguments(parser)
    parser.add_argument(
        "--seed", type=options.seed, default=0, metavar="N", help="seed of noise and drift"
    )
    options.add_out(parser, "smc_drive")


def run(arguments: Namespace) -> None:
    """Write the bag, the truth, and the map of a scene that has one."""
    from smc_localization.offline import out_folder
    from smc_localization.offline.bag_writer import write_bag
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.offline.tum import write_tum

    scene = drive.scene(arguments)
    simulated = SimulatedDrive(drive.simulation(arguments, scene, arguments.seed))
    out_folder.claim(arguments.out, [out_folder.TRUTH], {})
    saved = drive.saved_map(scene, arguments.out, {})
    bag, truth = arguments.out / out_folder.BAG, arguments.out / out_folder.TRUTH
    with progress_bar("Simulating", simulated.messages(), simulated.message_count) as messages:
        write_bag(bag, messages)
    write_tum(truth, simulated.truth())
    verb, option = ("localize", "--map") if scene.mapped else ("fastslam", "--landmarks")
    command = ["smc", verb, str(bag), "--params", scene.preset, "--truth", str(truth)]
    command += [option, str(saved)] if saved else []
    job = "localize it" + (" by the survey" if scene.survey else "") if saved else "map it"
    print(f"Recorded {scene.duration:.0f} s. To {job}:\n  {shlex.join(command)}")
