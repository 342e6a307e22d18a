"""The manual's commands and Python, run in the order of their page."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from smc_localization.cli.main import main
from smc_localization.maps.landmark_file import read_landmarks
from smc_localization.maps.survey_file import read_map, write_survey
from smc_localization.sim import scene

ROOT = Path(__file__).parents[2]
PAGES = {
    page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
LAPS = 0.15  # of each simulated drive, to be quick


def blocks(name, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGES[name], re.DOTALL | re.MULTILINE))


def commands(name):
    lines = re.findall(r"^smc (.*)", blocks(name, "sh"), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module", autouse=True)
def short_drives():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scene, "_LAPS", LAPS)
        yield


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A folder with what the manual takes the reader to have."""
    folder = tmp_path_factory.mktemp("own")
    assert main(["simulate", "warehouse", "--out", str(folder)]) == 0
    assert (
        main(["fastslam", str(folder / "bag"), "--out", str(folder / "slam"), "--no-report"]) == 0
    )
    write_survey(folder / "survey.csv", read_landmarks(folder / "slam" / "landmarks.json"))
    shutil.copy(folder / "warehouse.yaml", folder / "office.yaml")
    (folder / "nav2_params.yaml").write_text("amcl:\n  ros__parameters: {max_beams: 60}")
    return folder


@pytest.mark.parametrize("name", [name for name in sorted(PAGES) if commands(name)])
def test_every_command_runs(name, own, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {name: own / name for name in ("office.yaml", "nav2_params.yaml", "survey.csv")}
    files |= dict.fromkeys(("BAG", "drive/", "next/"), own / "bag")
    for words in commands(name):
        if words[1:2] == ["bags/starry_night"]:
            continue  # it needs public data
        assert main([str(files.get(word, word)) for word in words]) == 0, words
        assert "did not go well" not in capsys.readouterr().out, words


@pytest.mark.parametrize("name", ["estimator.md", "simulator.md"])
def test_the_python_runs(name, capsys):
    exec(blocks(name, "python"), {})
    assert capsys.readouterr().out


def test_the_files_that_are_shown_can_be_read(tmp_path):
    (survey,) = re.findall(r"^```\n(# Hall.*?)^```", PAGES["commands.md"], re.DOTALL | re.MULTILINE)
    for text, count in (survey, 2), (blocks("estimator.md", "json"), 1):
        (tmp_path / "shown").write_text(text)
        assert len(read_map(tmp_path / "shown")[0].ids) == count
