"""Start the fastslam node, and RViz if asked."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

PACKAGE = "smc_localization"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
SWITCH = ["true", "false", "True", "False"]
# Left empty, these keep the value that the preset or the parameter file gives.
SWITCHES = {
    "use_sim_time": "Follow /clock: true or false.",
    "autostart": "Configure and activate without a lifecycle manager: true or false.",
}


def nodes(context: object) -> list[Node]:
    def argument(name: str) -> str:
        return LaunchConfiguration(name).perform(context)

    def file(name: str) -> str:
        return str(Path(argument(name)).expanduser().absolute())

    files = [str(CONFIG / f"{argument('preset')}.yaml")]
    if argument("params_file"):
        files.append(file("params_file"))
    for name in files:
        # launch_ros would only warn, and the node would run on other values than were meant.
        if not Path(name).is_file():
            raise FileNotFoundError(f"there is no parameter file {name}")
    values = {name: argument(name).lower() == "true" for name in SWITCHES if argument(name)}
    if argument("landmarks"):
        values["landmarks"] = file("landmarks")
    common = {"namespace": argument("namespace"), "output": "screen"}
    # As in Nav2, a robot in a namespace has its own TF topics.
    common["remappings"] = [("/tf", "tf"), ("/tf_static", "tf_static")]

    started = [
        Node(
            package=PACKAGE,
            executable="fastslam",
            name="fastslam",
            parameters=[*files, values] if values else files,
            **common,
        )
    ]
    if argument("rviz").lower() == "true":
        started.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(CONFIG / "fastslam.rviz")],
                parameters=[{"use_sim_time": values.get("use_sim_time", False)}],
                **common,
            )
        )
    return started


def generate_launch_description() -> LaunchDescription:
    texts = {
        "namespace": ("", "Namespace of the node and its topics."),
        "preset": ("indoor", "Parameters for a kind of platform: indoor, car or drone."),
        "params_file": ("", "Parameters that go on top of the preset."),
        "landmarks": ("", "Landmark file to start from."),
    }
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in texts.items()
            ),
            *(
                DeclareLaunchArgument(
                    name, default_value="", description=text, choices=["", *SWITCH]
                )
                for name, text in SWITCHES.items()
            ),
            DeclareLaunchArgument(
                "rviz", default_value="false", description="Start RViz.", choices=SWITCH
            ),
            OpaqueFunction(function=nodes),
        ]
    )
