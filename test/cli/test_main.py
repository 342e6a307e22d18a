import os
import re
import shlex
import subprocess
import sys

import pytest
from drives import ROOT, SMC, bag_of, converted, drive, smc_process

from smc_localization.base.parameter_files import preset_names
from smc_localization.cli.main import build_parser, with_poses_joined
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.sim.scenes import SCENES


def test_help_imports_nothing_heavy_and_names_the_scenes_and_presets():
    done = smc_process("demo", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    assert "argparse" in done.stderr
    assert not re.search(r"\| +(numpy|numba|scipy|yaml|rich|rosbags|matplotlib)\b", done.stderr)
    assert all(name in done.stdout for name in [*SCENES, *preset_names()])


def test_a_locale_without_the_letters_does_not_stop_the_output(tmp_path):
    words = "fastslam", bag_of(tmp_path, drive(2)), "--no-report", "--out", tmp_path / "out"
    done = smc_process(*words, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert "distance \\xd7" in done.stdout


def test_a_run_on_one_thread_leaves_no_other(tmp_path):
    """BLAS would start one a core, and they would spin."""
    code = (
        "import os, sys; from smc_localization.cli.main import main; "
        "assert main(sys.argv[1:]) == 0; print(len(os.listdir('/proc/self/task')))"
    )
    words = "fastslam", bag_of(tmp_path, drive(2)), "--no-report", "--out", tmp_path / "out"
    command = sys.executable, "-c", code, *words, "-p", "threads:=1"
    env = os.environ | {"OPENBLAS_NUM_THREADS": "8"}
    assert subprocess.check_output(command, cwd=ROOT, env=env, text=True).split()[-1] == "1"


def test_a_replay_without_a_report_loads_neither_ros_nor_matplotlib():
    code = "import sys, smc_localization.cli.job; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "numba" in loaded
    assert not {"rclpy", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "COMMAND"),
        ("fly", "invalid choice"),
        ("fastslam", "RECORDING"),
        ("fastslam bag --initial-pose", "expected one argument"),
        ("fastslam bag --out ''", "path is empty"),
        ("simulate --seed -1", "whole number"),
        ("simulate forest", "park, car_park, hall"),
        ("node amcl", "fastslam, localizer, mapper, simulator"),
        ("localize bag", "--map MAP.yaml"),
        ("localize bag --map m.yaml --initial-pose 1 2", "three numbers"),
        ("localize bag --map m.yaml -p beems:=60", "did you mean beams"),
    ],
)
def test_a_wrong_command_line_gets_one_message(smc, tmp_path, command, message):
    assert message in smc(*shlex.split(command)).refusal
    assert not list(tmp_path.iterdir())


def test_every_command_of_the_manual_and_of_the_help_parses():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("smc_localization/cli/*.py")]
    text = "".join(page.read_text() for page in pages).replace("\\\n", "")
    examples = re.findall(r"^ *smc ([^#\n|>]*)", text, re.MULTILINE)
    assert len(examples) > 30
    for example in examples:
        arguments = build_parser().parse_args(with_poses_joined(shlex.split(example)))
        for assignment in vars(arguments).get("assignments", ()):
            name = assignment.partition(":=")[0]
            assert f"`{name}`" in (ROOT / "docs" / "parameters.md").read_text(), example


def test_a_signal_during_the_first_compile_ends_the_command_and_leaves_nothing(tmp_path):
    bag = converted(bag_of(tmp_path, drive(2)), "packed", "mcap", "zstd", "file")
    (scratch := tmp_path / "scratch").mkdir()
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(scratch)}
    with subprocess.Popen(
        [*SMC, "fastslam", bag, "--out", tmp_path / "out"],
        cwd=ROOT,
        env=os.environ | cold,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr.readline().startswith("Compiling the kernels")
        assert list(scratch.iterdir())
        process.terminate()
        assert process.stderr.read() == "smc: stopped by SIGTERM\n"
    assert process.returncode == 143
    assert not [*scratch.iterdir(), *(tmp_path / "out").iterdir()]


def test_the_reference_table_has_every_parameter(smc):
    rows = [line.split(" | ") for line in smc("parameters").out.splitlines()[2:]]
    assert {row[0].strip("| `") for row in rows} == set(FastSlamSettings.declarations())
    assert {len(row) for row in rows} == {5}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("sys.modules['numba'] = None", "the module numba is not installed for"),
        ("import numba as n; n.version_info = n.version_info._replace(short=(0, 60))", "too old"),
    ],
)
def test_a_missing_or_old_numba_is_named(spoil, message):
    code = f"import sys; {spoil}; import smc_localization.cli.main as m; m.main(['parameters'])"
    assert message in subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, text=True, stderr=subprocess.STDOUT
    )
