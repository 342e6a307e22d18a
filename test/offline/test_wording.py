import re

from drives import ROOT

from smc_localization.offline.wording import event_rows, sensor_rows


def test_what_is_known_of_a_sensor_stands_under_it():
    details = {
        "odometry": "from tf",
        "sensor front": "9 used",
        "mount of front": "upside down",
        "sensor rear": "8 used",
        "noise of odometry": "distance × 2",
        "noise of elsewhere": "kept",
    }
    assert sensor_rows(details) == [
        ("odometry", "from tf"),
        ("", "noise, learnt as a factor on what was assumed: distance × 2"),
        ("sensor front", "9 used"),
        ("", "mount: upside down"),
        ("sensor rear", "8 used"),
        ("noise of elsewhere", "kept"),
    ]


def test_every_counter_that_a_replay_can_have_is_put_in_words():
    table = (ROOT / "docs" / "nodes.md").read_text().partition("| Counter |")[2].split("\n\n")[0]
    names = {
        name for row in table.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1])
    }
    assert len(names) > 15
    rows = event_rows(dict.fromkeys(names - {"skipped_scans"}, 1))
    assert [name for name, _, meaning in rows if meaning == name.replace("_", " ")] == []
