"""Map a recording's landmarks, or localize it in a saved or surveyed map.

examples:
  smc fastslam drive/ --params car --out mapped
  smc fastslam next.mcap --params car --landmarks mapped/landmarks.json -p mapping:=false
  smc fastslam flight/ --params drone --landmarks tags.csv
"""

from argparse import ArgumentParser, Namespace

from smc_localization.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "recording",
        type=options.path,
        metavar="RECORDING",
        help="a ROS 2 bag (folder, .mcap or .db3) or a ROS 1 .bag",
    )
    parser.add_argument(
        "--landmarks",
        type=options.path,
        metavar="FILE",
        help="a saved map, or a table of surveyed landmarks",
    )
    parser.add_argument(
        "--initial-pose",
        metavar="X Y YAW",
        help="the start in the map, in metres and radians; or X Y Z ROLL PITCH YAW, or "
        "X Y Z QX QY QZ QW",
    )
    parser.add_argument(
        "--truth", type=options.path, metavar="FILE.tum", help="true poses, to measure the error"
    )
    options.add_out(parser, "smc_out")
    options.add_replay(parser)


def run(arguments: Namespace) -> int:
    """Replay the recording."""
    from smc_localization.cli.job import run_fastslam
    from smc_localization.offline.recording import open_recording
    from smc_localization.offline.replay import recorded_messages
    from smc_localization.offline.topics import find_topics
    from smc_localization.offline.tum import read_tum
    from smc_localization.pipeline.fastslam import FastSlamSettings

    values = options.parameter_values(arguments, "fastslam")
    if arguments.landmarks is not None:
        # Absolute, so that params.yaml works from any folder.
        values["landmarks"] = str(arguments.landmarks.absolute())
    if arguments.initial_pose is not None:
        values["initial_pose"] = arguments.initial_pose
    settings = FastSlamSettings.from_values(values)
    truth = read_tum(arguments.truth) if arguments.truth else None
    with open_recording(arguments.recording) as recording:
        topics = find_topics(recording, settings, given=values)
        inputs = {recording.path: "the recording"}
        if arguments.truth:
            inputs[arguments.truth] = "the truth"
        return run_fastslam(
            arguments,
            f"FastSLAM on {arguments.recording}",
            FastSlamSettings.from_values(values | topics.parameters()),
            topics,
            recorded_messages(recording, topics),
            count=recording.count(topics.names()),
            inputs=inputs,
            truth=lambda: truth,
        )
