"""The smc command. Each verb imports what is heavy only when it runs."""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from smc_localization.base.errors import InputError, SettingError
from smc_localization.base.threads import keep_blas_on_one_thread
from smc_localization.cli import (
    calibrate,
    demo,
    evaluate,
    fastslam,
    localize,
    mapping,
    node,
    parameters,
    simulate,
)
from smc_localization.offline.interruption import Stopped, stopping_at_signals

_VERBS = {
    "demo": demo,
    "fastslam": fastslam,
    "map": mapping,
    "localize": localize,
    "calibrate": calibrate,
    "simulate": simulate,
    "evaluate": evaluate,
    "parameters": parameters,
}
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf),?", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse takes -1e-3 for a flag

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser(only: str = "") -> argparse.ArgumentParser:
    """Return the parser of every verb that users type, or sooner that of `only` one of them."""
    parser = _Parser(
        prog="smc",
        description="Localization and mapping with particle filters, without ROS.",
        epilog="Start with `smc demo`. `smc COMMAND --help` has each command's options.",
    )
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, verb in {only: _VERBS[only]}.items() if only in _VERBS else _VERBS.items():
        summary = (verb.__doc__ or "").partition("\n")[0]
        own = verbs.add_parser(name, help=summary, description=verb.__doc__)
        verb.add_arguments(own)
        own.set_defaults(run=verb.run)
    return parser


def with_poses_joined(words: list[str]) -> list[str]:
    """Make one word of a pose's numbers. Told to take several, argparse takes the recording too."""
    joined: list[str] = []
    for word in words:
        goes_on = joined[-2:-1] == ["--initial-pose"] and (
            _NUMBER.fullmatch(word)
            or (len(joined[-1].replace(",", " ").split()) < 3 and not word.startswith("-"))
        )
        joined.append(f"{joined.pop()} {word}" if goes_on else word)
    return joined


def _run(arguments: argparse.Namespace) -> None:
    arguments.places = {}
    try:
        with stopping_at_signals():
            arguments.run(arguments)
    except SettingError as error:
        if place := arguments.places.get(error.name):
            raise InputError(f"{place}: {error}") from error
        raise


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    keep_blas_on_one_thread()
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack × and users' own letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if words[:1] == ["node"]:  # the rest is for ROS, untouched
            return node.run(words[1:])
        _run(build_parser(*words[:1]).parse_args(with_poses_joined(words)))
        sys.stdout.flush()
    except InputError as error:
        print(f"smc: error: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:  # colcon installs no dependencies
        missing = f"the module {error.name} is not installed for {sys.executable}"
        print(f"smc: error: {missing}; see docs/install.md", file=sys.stderr)
        return 2
    except KeyboardInterrupt as error:
        stop = error if isinstance(error, Stopped) else Stopped(signal.SIGINT)
        print(f"smc: {stop}", file=sys.stderr)
        return stop.status
    except BrokenPipeError:
        # As in `smc parameters | head`. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0
