"""Map a simulated scene. The arguments of fastslam.launch.py apply too."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

PACKAGE = "smc_localization"
# The launcher's Python may not be the one that can import the package.
PRESETS = {
    **dict.fromkeys(("park", "car_park", "town", "ring_road", "trail"), "car"),
    "hall": "indoor",
    **dict.fromkeys(("drone", "drone_tags"), "drone"),
}
ARGUMENTS = {
    "scene": ("park", f"One of {', '.join(PRESETS)}."),
    "seed": ("0", "Seed of the simulation."),
    "driver": ("route", "What steers the vehicle: route or cmd_vel."),
    "speed": ("1.0", "Simulated seconds per second."),
    "namespace": ("", "Namespace of the nodes and their topics."),
    "rviz": ("true", "Start RViz."),
}


def nodes(context: object) -> list[object]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    if given["scene"] not in PRESETS:
        raise ValueError(f"there is no scene {given['scene']}; choose one of {', '.join(PRESETS)}")
    simulator = Node(
        package=PACKAGE,
        executable="simulator",
        name="simulator",
        namespace=given["namespace"],
        parameters=[
            {
                "scene": given["scene"],
                "seed": int(given["seed"]),
                "driver": given["driver"],
                "speed": float(given["speed"]),
                # The map begins where the first scan is used, and the truth where the drive does.
                "wait_for_estimator": True,
            }
        ],
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
        output="screen",
    )
    source = Path(get_package_share_directory(PACKAGE)) / "launch" / "fastslam.launch.py"
    fastslam = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(source)),
        launch_arguments=[
            ("preset", PRESETS[given["scene"]]),
            ("use_sim_time", "true"),
            ("namespace", given["namespace"]),
            ("rviz", given["rviz"]),
        ],
    )
    return [simulator, fastslam]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
