"""Localize in an occupancy map, in place of nav2_bringup's localization_launch.py."""

import re
import tempfile
from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

PACKAGE = "smc_localization"
ARGUMENTS = {
    "namespace": ("", "Namespace of the node and its topics."),
    "map": ("", "The map's YAML file; empty takes params_file's, or else the map topic."),
    "params_file": ("", "A Nav2 parameter file, or one of ours."),
    "use_sim_time": ("false", "Follow /clock."),
    "autostart": ("true", "Configure and activate; false leaves that to a manager of yours."),
    "use_lifecycle_manager": ("false", "Start Nav2's lifecycle manager for the node."),
    "use_respawn": ("false", "Start the node again if it crashes."),
    "log_level": ("info", "The least severity that is logged."),
}


def sections(file: str) -> dict[str, str]:
    """Return the text under each top-level key of a parameter file."""
    text = Path(file).expanduser().read_text(encoding="utf-8-sig") + "\n"
    found = re.findall(r"""^["']?/?([\w/*]+)["']?:(.*\n(?:(?:[ \t#].*)?\n)*)""", text, re.MULTILINE)
    return dict(found)


def files_for_node(bodies: dict[str, str], namespace: str) -> list[str]:
    """Return the node's sections as files for any node.

    As in Nav2, `amcl` then counts in any namespace, and the launch arguments go over it.
    """
    own = "**", "amcl", "**/amcl", f"{namespace}/amcl"
    texts = [f"/**:{bodies[key]}" for key in own if key in bodies]
    texts += [f"{key}:{bodies[key]}" for key in bodies if key == namespace.partition("/")[0]]
    files = []
    for text in texts:
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", suffix=".yaml", delete=False
        ) as file:
            file.write(text)
        files.append(file.name)
    return files


def nodes(context: object) -> list[Node]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    on = {name: value.lower() == "true" for name, value in given.items()}
    namespace = given["namespace"].strip("/")
    bodies = sections(given["params_file"]) if given["params_file"] else {}
    alone = on["autostart"] and not on["use_lifecycle_manager"]
    values = {"autostart": alone, "autostart_node": alone, "use_sim_time": on["use_sim_time"]}
    pattern = r"""^ +yaml_filename: *["']?([^"'#\n]*)"""
    served = re.search(pattern, bodies.get("map_server", ""), re.MULTILINE)
    if file := given["map"] or (served and served[1].strip()):
        values["map"] = str(Path(file).expanduser().absolute())
    common = {"namespace": namespace, "output": "screen"}
    common["arguments"] = ["--ros-args", "--log-level", given["log_level"]]

    started = [
        Node(
            package=PACKAGE,
            executable="localizer",
            name="amcl",
            parameters=[*files_for_node(bodies, namespace), values],
            remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
            respawn=on["use_respawn"],
            respawn_delay=2.0,
            **common,
        )
    ]
    if on["use_lifecycle_manager"]:
        managing = {"node_names": ["amcl"], "autostart": on["autostart"]}
        started.append(
            Node(
                package="nav2_lifecycle_manager",
                executable="lifecycle_manager",
                name="lifecycle_manager_localization",
                parameters=[managing | {"use_sim_time": on["use_sim_time"]}],
                **common,
            )
        )
    return started


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
