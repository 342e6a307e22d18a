"""The commands that need ROS, or too long to run here: all that they name must exist."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from benchmarks.groups import GROUPS
from smc_localization.base.parameter_files import parse_assignment, preset_names
from smc_localization.cli.main import build_parser, with_poses_joined
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerSettings
from smc_localization.pipeline.mapper import MapperSettings
from smc_localization.sim.scenes import SCENES

ROOT = Path(__file__).parents[2]


def text_of(*patterns):
    return "\n".join(file.read_text("utf-8") for each in patterns for file in ROOT.glob(each))


MANUAL = text_of("README.md", "docs/*.md")


def commands(start, text=MANUAL):
    """Return the other words of each, from blocks and from within sentences."""
    rests = re.findall(rf"(?:^ *|`|&& ){start} ([^`\n]*)", text, re.MULTILINE)
    assert rests
    return [shlex.split(rest, comments=True) for rest in rests]


def keys(file, name):
    for line in ast.parse(text_of(f"launch/{file}")).body:
        if isinstance(line, ast.Assign) and line.targets[0].id == name:
            return {key.value for key in line.value.keys}
    return set()


def test_each_launch_file_takes_the_arguments_that_it_is_shown_with():
    for file, *arguments in commands("ros2 launch smc_localization"):
        assert (ROOT / "launch" / file).exists()
        known = keys(file, "ARGUMENTS") | keys("smc_jobs.py", "USUAL")
        assert {argument.partition(":=")[0] for argument in arguments} <= known, file


def test_the_page_on_launch_files_has_every_argument():
    page = text_of("docs/launch.md")
    for file in (each.name for each in ROOT.glob("launch/*.py")):
        names = keys(file, "ARGUMENTS") | keys(file, "USUAL")
        assert {name for name in names if f"`{name}`" not in page} == set(), file


def test_each_target_of_make_and_each_benchmark_exists():
    targets = re.findall(r"^([\w-]+):", text_of("Makefile"), re.MULTILINE)
    for target, *settings in commands("make"):
        assert target in targets
        if target == "benchmark":
            words = " ".join(settings).removeprefix("ARGS=").split()
            assert {word for word in words if word[0].isalpha()} <= {"wide", *GROUPS}


def test_each_parameter_that_is_set_exists_and_takes_the_value():
    known = [
        group.declarations() for group in (FastSlamSettings, LocalizerSettings, MapperSettings)
    ]
    text = MANUAL + text_of("smc_localization/cli/*.py")
    assignments = re.findall(r"-p ([a-z_]+:=[\w/,.-]*)", text)
    assert len(assignments) > 10
    for name, value in map(parse_assignment, assignments):
        (declaration, *_) = (group[name] for group in known if name in group)
        declaration.checked(name, value)


@pytest.mark.parametrize(
    "words", commands(" smc", text_of("smc_localization/cli/*.py")), ids=" ".join
)
def test_each_example_in_a_commands_help_is_understood(words):
    given = vars(build_parser().parse_args(with_poses_joined(words)))
    assert given.get("scene", "town") in SCENES
    assert {name for name in given.get("params", ()) if "." not in name} <= {*preset_names()}
