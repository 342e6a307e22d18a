"""What the launch files share.

It imports nothing of the package, because the launcher's Python may not be the nodes'.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

PACKAGE = "smc_localization"
SHARE = Path(get_package_share_directory(PACKAGE))
Given = Mapping[str, str]  # the value of each argument
USUAL = {
    "namespace": ("", "Namespace of the nodes and their topics."),
    "shared_tf": ("false", "Keep /tf out of the namespace, for robots with prefixed frames."),
    "use_sim_time": ("", "Follow /clock; empty leaves that to params_file."),
    "params_file": ("", "Parameters that go on top of the preset."),
    "map": ("", "The map's file: fastslam and the localizer read it, the mapper writes it."),
    "rviz": ("false", "Start RViz2."),
    "autostart": ("", "False waits for a lifecycle manager; empty leaves that to params_file."),
    "log_level": ("info", "The least severity that is logged."),
}
SIMULATED = {"use_sim_time": "true", "rviz": "true"}


class Estimator(NamedTuple):
    """How an executable is started."""

    node: str
    map_parameter: str
    view: str  # in config/
    start_parameters: tuple[str, ...] = ("autostart",)


ESTIMATORS = {
    "fastslam": Estimator("fastslam", "landmarks", "fastslam.rviz"),
    "localizer": Estimator("amcl", "map", "localization.rviz", ("autostart", "autostart_node")),
    "mapper": Estimator("mapper", "save_path", "mapping.rviz"),
}


def job(
    actions: Callable[[Given], list[object]], own: Mapping[str, tuple[str, str]], **defaults: str
) -> LaunchDescription:
    """Declare a job's own arguments and the usual ones, some with other defaults."""
    arguments = {**own, **USUAL}

    def start(context: object) -> list[object]:
        return actions({name: LaunchConfiguration(name).perform(context) for name in arguments})

    declared = [
        DeclareLaunchArgument(name, default_value=defaults.get(name, default), description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def chosen(given: Given, name: str, choices: object) -> str:
    """Return an argument that must be one of a few."""
    if given[name] not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {given[name]}")
    return given[name]


def is_on(given: Given, name: str) -> bool:
    """Return an argument that is true or false. Empty is false."""
    return chosen({name: given[name].lower() or "false"}, name, ("true", "false")) == "true"


def node(given: Given, executable: str, *words: str, package: str = PACKAGE, **more) -> Node:
    """Return a node in the namespace. As in Nav2, its TF topics move there too."""
    return Node(
        package=package,
        executable=executable,
        namespace=given["namespace"].strip("/"),
        remappings=[]
        if is_on(given, "shared_tf")
        else [("/tf", "tf"), ("/tf_static", "tf_static")],
        arguments=[*words, "--ros-args", "--log-level", given["log_level"]],
        output="screen",
        **more,
    )


def estimator(
    given: Given, executable: str, preset: str = "", values: Mapping[str, object] = {}, **more
) -> list[Node]:
    """Return an estimator, and RViz2 if it is wanted.

    Each of these goes over those before: the preset, params_file, `values`, the arguments.
    """
    kind, values = ESTIMATORS[executable], dict(values)
    texts = [(SHARE / "config" / f"{preset}.yaml").read_text("utf-8")] if preset else []
    texts += _texts_for(kind.node, given["namespace"].strip("/"), sections(given["params_file"]))
    files = [_one_file(texts)] if texts else []
    if given["use_sim_time"]:
        values["use_sim_time"] = is_on(given, "use_sim_time")
    if given["autostart"]:
        values |= dict.fromkeys(kind.start_parameters, is_on(given, "autostart"))
    if file := given.get(kind.map_parameter) or given["map"]:
        values[kind.map_parameter] = str(Path(file).expanduser().absolute())
    parameters = [*files, values] if values else files
    nodes = [node(given, executable, name=kind.node, parameters=parameters, **more)]
    if is_on(given, "rviz") and "rviz2" not in get_packages_with_prefixes():
        # launch would end with an error, and leave the nodes that it had started running.
        print("RViz2 is not installed, so the nodes run without it.", file=sys.stderr)
    elif is_on(given, "rviz"):
        view = SHARE / "config" / ("drone.rviz" if preset == "drone" else kind.view)
        clock = [{"use_sim_time": is_on(given, "use_sim_time")}]
        nodes.append(node(given, "rviz2", "-d", str(view), package="rviz2", parameters=clock))
    return nodes


def simulated_estimator(given: Given, executable: str, preset: str, place: str) -> list[Node]:
    """Return the estimator for a simulated place. The localizer gets that place's map."""
    values: dict[str, object] = {}
    if executable == "localizer":
        # Its saved pose is the real robot's, and must be neither used nor replaced.
        values = {"map": str(SHARE / "maps" / f"{place}.yaml"), "save_pose_rate": 0.0}
        given = {**given, "autostart": given["autostart"] or "true"}
    elif executable == "fastslam":  # a demo should leave no files behind unasked
        values = {"save_period": 0.0}
    return estimator(given, executable, preset, values)


def existing(path: Path) -> Path:
    """launch_ros would only warn, and the node would run on other values than were meant."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no parameter file {path}")
    return path


def sections(file: str) -> dict[str, str]:
    """Return the text under each top-level key of a parameter file, if one is named."""
    if not file:
        return {}
    text = existing(Path(file).expanduser()).read_text(encoding="utf-8-sig") + "\n"
    found: dict[str, str] = {}
    for key, body in re.findall(
        r"""^["']?/?([\w/*]+)["']? *:(.*\n(?:(?:[ \t#].*)?\n)*)""", text, re.M
    ):
        found[key] = found.get(key, "") + body
    if not any("ros__parameters" in body for body in found.values()):
        raise ValueError(f"{file} must have a node's name or /**, and ros__parameters below it")
    return found


def _texts_for(name: str, namespace: str, bodies: Mapping[str, str]) -> list[str]:
    """Return a node's sections as sections for any node, wildcards first.

    As in Nav2, its bare name then counts in any namespace, and the arguments go over it.
    """
    texts, full_name = [], f"{namespace}/{name}"
    for key in sorted(bodies, key=lambda key: (name in key, "*" not in key, len(key))):
        if key == name or fnmatchcase(full_name, key):
            texts.append(f"/**:{bodies[key]}")
        elif fnmatchcase(full_name, f"{key}/*"):  # the name is nested below its namespace
            texts.append(f"/{key}:{bodies[key]}")
    return texts


def _one_file(texts: list[str]) -> str:
    """ROS reads repeated keys in order, whereas play_launch hands several files on in any order."""
    with tempfile.NamedTemporaryFile("w", -1, "utf-8", suffix=".yaml", delete=False) as file:
        file.write("\n".join(texts))
    return file.name
