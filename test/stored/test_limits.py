"""Each limit of docs/limits.md is the code's, and is enforced before memory is taken."""

import tracemalloc
from pathlib import Path
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.localizer import parameters as localizer
from smc_localization.maps.grid import MOST_CELLS
from smc_localization.maps.grid_file import read_grid
from smc_localization.maps.landmark_file import MOST_LANDMARKS
from smc_localization.maps.survey_file import read_map
from smc_localization.offline.tum import read_tum
from smc_localization.pipeline import clouds, detections
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerSettings
from smc_localization.pipeline.mapper import MapperSettings
from smc_localization.pipeline.messages import MOST_BEAMS
from smc_localization.smc.parameters import MOST_PARTICLES


def peak_of_refusal(message, read, *arguments):
    """Return the most bytes that were held."""
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_manual_states_them():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    limits = [MOST_CELLS, MOST_LANDMARKS, MOST_BEAMS, MOST_PARTICLES, detections.MOST_DETECTIONS]
    limits += [clouds.MOST_POINTS, clouds.MOST_RETURNS, localizer.MOST_PARTICLES]
    limits += [localizer.MOST_BEAMS, MapperSettings.declarations()["particles"].limits[1]]
    assert [limit for limit in limits if f"| {limit:,} " not in page] == []


@pytest.mark.parametrize("side", [12_650, 100_000])
def test_a_map_of_too_many_cells_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "map.pgm").write_text(f"P5 {side} {side} 255\n")
    (tmp_path / "map.yaml").write_text("image: map.pgm\nresolution: 0.05\norigin: [0, 0, 0]")
    assert peak_of_refusal("160,000,000 cells", read_grid, tmp_path / "map.yaml") < 10e6


@pytest.mark.parametrize(("name", "row"), [("a.csv", "1,2,3\n"), ("a.json", '{"position": 1},')])
def test_too_many_landmarks_are_counted_and_not_read(tmp_path, name, row):
    size = (tmp_path / name).write_text(row * (MOST_LANDMARKS + 1))
    assert peak_of_refusal("over 250,000 landmarks", read_map, tmp_path / name) < 4 * size


@pytest.mark.parametrize(
    "read", [read_map, read_grid, read_tum, lambda path: read_parameters(str(path), "fastslam")]
)
def test_a_huge_file_given_by_mistake_is_not_read(tmp_path, read):
    with (tmp_path / "drive.mcap").open("wb") as file:
        file.truncate(2_000_000_000)  # which takes no room on the disk
    assert peak_of_refusal("it has over .* bytes", read, tmp_path / "drive.mcap") < 1e6


@pytest.mark.parametrize(
    ("group", "name"),
    [
        *((group, "particles") for group in (FastSlamSettings, LocalizerSettings, MapperSettings)),
        *((group, "max_particles") for group in (FastSlamSettings, LocalizerSettings)),
        (LocalizerSettings, "beams"),
    ],
)
def test_a_count_is_taken_up_to_its_limit(group, name):
    most = group.declarations()[name].limits[1]
    assert getattr(group.from_values({name: most}), name) == most
    with pytest.raises(InputError, match=f"{name} must be .* to {most},"):
        group.from_values({name: most + 1})


def test_a_message_past_a_limit_is_refused_by_its_count_alone():
    def row(count):
        return np.broadcast_to(None, count + 1)

    cloud = Fields(height=2, width=clouds.MOST_POINTS // 2 + 1)
    assert clouds.read_cloud(cloud) == "have over 4,000,000 points"
    assert clouds.read_radar(Fields(returns=row(clouds.MOST_RETURNS))) == "have over 20,000 returns"
    crowd = Fields(detections=row(detections.MOST_DETECTIONS))
    assert detections.read_boxes(crowd) == "have over 10,000 detections"
    assert detections.read_detections(crowd) == "have over 10,000 detections"
