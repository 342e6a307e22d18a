"""What the commands that run an estimator share: running a replay and telling of it."""

import gc
import signal
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from smc_localization.base.errors import InputError
from smc_localization.base.files import write_atomically
from smc_localization.base.kernels import announcing_compilation
from smc_localization.cli.console import print_table, progress_bar, tell
from smc_localization.cli.options import parameter_files
from smc_localization.offline import out_folder
from smc_localization.offline.carmen import CarmenLog
from smc_localization.offline.interruption import noting_interruptions
from smc_localization.offline.job import Job
from smc_localization.offline.recording import open_recording
from smc_localization.offline.replay import recorded_messages
from smc_localization.offline.results import Results
from smc_localization.offline.topics import Topics, find_topics
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum
from smc_localization.offline.verdict import judge
from smc_localization.pipeline.parameters import InputParameters


def run_recording(
    arguments: Namespace,
    kind: type[Job[Any]],
    group: type[InputParameters],
    values: Mapping[str, Any],
    inputs: Mapping[Path, str],
    keep: Callable[[Job[Any]], None] | None = None,
) -> int:
    """Replay the recording that the arguments name, and return the exit status."""
    if arguments.initial_pose is not None:
        values = {**values, "initial_pose": arguments.initial_pose}
    settings = group.from_values(values)
    truth = read_tum(arguments.truth) if arguments.truth else None
    with open_recording(arguments.recording) as recording:
        topics = find_topics(recording, settings, given=values)
        found = topics.parameters(settings.topic_parameters())
        if isinstance(recording, CarmenLog):  # which names no frames
            found |= {"base_frame": "", "odom_frame": ""}
        inputs = {**inputs, recording.path: "the recording"}
        return run_job(
            arguments,
            kind,
            f"{kind.label} on {arguments.recording}",
            group.from_values({**values, **found}),
            topics,
            recorded_messages(recording, topics),
            count=recording.count(topics.names()),
            inputs=inputs | ({arguments.truth: "the truth"} if arguments.truth else {}),
            truth=lambda: truth,
            logged_stamps=recording.logged_stamps,
            warnings=recording.warnings,
            keep=keep,
        )


def run_job(
    arguments: Namespace,
    kind: type[Job[Any]],
    title: str,
    settings: InputParameters,
    topics: Topics,
    messages: Iterable[tuple[str, Any]],
    *,
    count: int | None,
    inputs: Mapping[Path, str],
    truth: Callable[[], Trajectory | None],
    logged_stamps: Mapping[int, int] | None = None,
    warnings: Sequence[str] = (),
    keep: Callable[[Job[Any]], None] | None = None,
) -> int:
    """Replay `count` messages into --out and return the exit status.

    inputs: the files that must survive, besides those of the parameters.
    truth: asked only once the estimator has finished.
    warnings: what is amiss with the messages' source; read once they have ended.
    keep: is handed the job, for a command that goes on with it.
    """
    out_folder.claim(arguments.out, kind.files, {**inputs, **parameter_files(arguments)})
    if not settings.values().get("replace_map"):
        out_folder.spare_other_maps(arguments.out, kind.files)
    with announcing_compilation(tell):
        job = kind(title, settings, topics)
        if keep:
            keep(job)
        job.warm_up()
        gc.freeze()  # or each collection, and the exit, walks through all of numba's objects
        with (
            noting_interruptions() as interruption,
            progress_bar(kind.label, messages, count) as fed,
        ):
            results = job.run(fed, arguments.out, interruption, logged_stamps)

    results.warnings[:0] = warnings
    kept = f"the files in {arguments.out} hold the first {results.seconds:,.1f} s"
    failure = f"{job.damage}; {kept}" if job.damage else ""
    if interruption.signal:
        results.warnings.insert(0, f"stopped by {signal.Signals(interruption.signal).name}; {kept}")
    try:
        if known := truth():
            results.compare_with(known)
    except InputError as error:
        failure = failure or f"{error}; the results are in {arguments.out}, without errors"
    warnings = list(results.warnings)
    if failure:
        results.warnings.insert(0, failure)
    if not arguments.no_report:
        from smc_localization.offline.report import report_page  # matplotlib is slow to import

        write_atomically(arguments.out / out_folder.REPORT, report_page(results))
    _summarise(results, arguments)
    for warning in warnings:
        tell(f"smc: warning: {warning}")
    if failure and not interruption.signal:
        raise InputError(failure)
    return 128 + interruption.signal if interruption.signal else 0


def _summarise(results: Results, arguments: Namespace) -> None:
    print(
        f"Replayed {results.seconds:,.0f} s and {results.distance:,.0f} m in "
        f"{results.wall_seconds:.1f} s. {results.finding()}"
    )
    for name, text in results.sensors.items():
        print(f"  {name}: {text}")
    if results.counters:
        print("Input:", ", ".join(f"{name} {count:,}" for name, count in results.counters.items()))
    if results.errors:
        print()
        print_table(results.error_table())
        print()
    print(f"{judge(results).heading}.")
    print(f"Files:  {arguments.out}")
    if not arguments.no_report:
        print(f"Report: {arguments.out / out_folder.REPORT}")
