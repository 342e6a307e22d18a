import pytest

from smc_localization.base.errors import InputError
from smc_localization.base.parameter_files import read_parameters
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.amcl import translate
from smc_localization.pipeline.localizer import LocalizerSettings

DEFAULTS = LocalizerSettings()


def settings_of(values):
    return LocalizerSettings.from_values(translate(values)[0])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nav2_bringup", {"base_frame": "base_footprint", "turn_noise": DEFAULTS.turn_noise}),
        ("turtlebot4", {"base_frame": "base_link", "initial_pose": "", "laser_max_range": 100}),
        ("neobotix_mpo_700", {"motion_model": "omnidirectional", "initial_pose": "0.0 0.0 0.0"}),
        ("beluga_example", {"initial_pose": "0.0 2.0 0.0", "pf_z": 3}),
    ],
)
def test_real_files_are_taken_unchanged(data_folder, name, expected):
    given = read_parameters(str(data_folder / "amcl_params" / f"{name}.yaml"), "amcl")
    assert settings_of(given).values().items() >= expected.items()
    assert {"z_hit", "max_beams"} <= set(translate(given)[1])


def test_a_whole_nav2_file_with_a_nested_pose(tmp_path):
    (tmp_path / "nav2.yaml").write_text(
        "amcl:\n  ros__parameters:\n    set_initial_pose: True\n    tf_broadcast: false\n"
        "    global_frame_id: /world\n    initial_pose: {x: 1, y: -2.5, z: 0, yaw: 1e-1}\n"
        "    min_particles: 5000\n    alpha3: 0.8\n    alpha1: 0\n    random_seed: 7\n"
        "local_costmap:\n  local_costmap:\n    ros__parameters:\n      plugins: [a, b]\n"
    )
    settings = settings_of(read_parameters(str(tmp_path / "nav2.yaml"), "amcl"))
    assert settings.first_pose() == Transform.planar(1, -2.5, 0.1)
    assert (settings.map_frame, settings.publish_tf, settings.seed) == ("world", "never", 7)
    assert settings.count_limits == (5000, 5000)
    assert settings.distance_noise == pytest.approx(2 * DEFAULTS.distance_noise)
    assert 0 < settings.turn_noise < DEFAULTS.turn_noise


def test_a_pose_counts_only_with_set_initial_pose_and_our_name_goes_first():
    assert not settings_of({"initial_pose.x": 3.0}).first_pose()
    assert not settings_of({"z_hit": 0.5, "initial_pose": [1.0, 2.0, 0.0]}).first_pose()
    assert settings_of({"base_frame": "ours", "base_frame_id": "its"}).base_frame == "ours"
    assert settings_of({"base_frame": "", "base_frame_id": "its"}).base_frame == "its"


def test_an_unknown_name_is_an_error_unless_it_is_in_an_amcl_file():
    with pytest.raises(InputError, match="did you mean beams"):
        settings_of({"beems": 60})
    (note,) = translate({"alpha1": 0.2, "base_frame_idd": "x"})[1]
    assert note == "base_frame_idd (unknown; did you mean base_frame_id?)"
    with pytest.raises(InputError, match="parameter alpha1 must be a number"):
        settings_of({"alpha1": "high"})


def test_the_car_preset_serves_the_localizer_too():
    assert settings_of(read_parameters("car", "amcl")).motion_model == "car"
