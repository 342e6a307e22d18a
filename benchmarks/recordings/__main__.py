"""Convert recordings in the folder that SMC_DATA names to the bag OUT/NAME and OUT/NAME.tum."""

import argparse
from pathlib import Path

from benchmarks.recordings import CASES, load, recordings_folder, victoria_park_bag
from smc_localization.base.errors import InputError
from smc_localization.offline.bag_writer import write_bag
from smc_localization.offline.tum import write_tum

_NAMES = ("victoria_park", *CASES)


def main() -> None:
    """Write the bags that are asked for, or all."""
    parser = argparse.ArgumentParser("python -m benchmarks.recordings", description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="folder for the bags")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these: {', '.join(_NAMES)}")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in _NAMES]:
        parser.error(f"there is no recording {unknown[0]}; choose from {', '.join(_NAMES)}")
    try:
        for name in arguments.names or _NAMES:
            print(_convert(name, arguments.out / name))
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


def _convert(name: str, bag: Path) -> str:
    if name not in CASES:
        return f"{victoria_park_bag(recordings_folder(), bag)} --params car"
    case = load(name)
    write_bag(bag, case.messages)
    write_tum(bag.with_suffix(".tum"), case.truth)
    return f"{bag} --params {case.preset} --truth {bag.with_suffix('.tum')}"


if __name__ == "__main__":
    main()
