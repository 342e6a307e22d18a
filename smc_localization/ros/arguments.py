"""Starting ROS with a node's command line."""

import re
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import rclpy
from rclpy.signals import SignalHandlerOptions

from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text
from smc_localization.base.yaml_files import LARGEST_FILE, without_leading_zeros


def initialise(argv: list[str]) -> None:
    """Call rclpy.init. ROS would read 060 as 48, so it is given 60, as a replay reads it."""
    with ExitStack() as copies:
        words = [_decimal(*pair, copies) for pair in pairwise(["", *argv])]
        try:
            # rclpy's own handlers would shut the context down in the middle of a callback.
            rclpy.init(args=["smc", *words], signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            cause = re.sub(r", at \S+:\d+", "", str(error)).strip()
            for given, word in zip(argv, words, strict=True):
                cause = cause.replace(word, given)
            raise InputError(f"cannot use the ROS arguments: {cause}") from error
    if stray := rclpy.utilities.remove_ros_args(["smc", *argv])[1:]:
        raise InputError(
            f"unexpected argument {stray[0]}; set a parameter with --ros-args -p NAME:=VALUE"
        )


def _decimal(option: str, word: str, copies: ExitStack) -> str:
    """Return the word after an option. A file with such a number gives way to a copy."""
    if option in ("-p", "--param"):
        name, separator, value = word.partition(":=")
        return name + separator + without_leading_zeros(value)
    if option == "--params-file":
        with suppress(InputError):  # ROS says what is wrong with it
            text = read_text(Path(word), "the parameter file", LARGEST_FILE)
            if (mended := without_leading_zeros(text)) != text:
                copy = Path(copies.enter_context(TemporaryDirectory()), "params.yaml")
                copy.write_text(mended, "utf-8")
                return str(copy)
    return word
