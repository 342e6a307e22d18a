"""Record a simulated drive as a ROS 2 bag, with its true poses.

examples:
  smc simulate car_park --out drive
  smc fastslam drive/bag --params car --truth drive/truth.tum
  smc simulate drone_tags --mavros --start 20
"""

import shlex
from argparse import ArgumentParser, Namespace

from smc_localization.cli import drive, options
from smc_localization.cli.console import progress_bar, tell, warn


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
    from smc_localization.offline.bag_writer import spare_other_bag, write_bag

    scene, out = drive.scene(arguments), arguments.out
    simulated = drive.simulated(arguments, scene, arguments.seed)
    bag, truth = out / out_folder.BAG, out / out_folder.TRUTH
    out_folder.claim(out, [out_folder.TRUTH], {})
    spare_other_bag(bag)  # before the map of the bag that is there is replaced
    with out_folder.naming_leftovers(out, [], tell):
        saved = simulated.saved_map(out, {}, warn)
        with progress_bar("Simulating", simulated.messages(), simulated.message_count) as messages:
            write_bag(bag, messages)
        simulated.saved_truth(out, warn)
    verb, job, known = "fastslam", "map it", []
    if scene.mapped:
        verb, job, known = "localize", "localize it", ["--map", str(saved)]
    elif scene.unmapped:
        verb = "map"
    elif saved:
        job, known = "localize it by the survey", ["--landmarks", str(saved)]
    command = ["smc", verb, str(bag), "--params", scene.preset, "--truth", str(truth), *known]
    print(f"Recorded {scene.duration:.0f} s. To {job}:\n  {shlex.join(command)}")
