"""What the commands that run an estimator share: from the arguments to a finished job."""

import gc
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from smc_localization.base.errors import InputError
from smc_localization.base.files import write_atomically
from smc_localization.base.kernels import announcing_compilation
from smc_localization.base.paths import user_path
from smc_localization.cli.console import progress_bar, tell, warn
from smc_localization.cli.summary import summarise
from smc_localization.geometry import sweeps
from smc_localization.offline import out_folder
from smc_localization.offline.carmen import CarmenLog
from smc_localization.offline.interruption import (
    Stopped,
    abandonable,
    noting_interruptions,
)
from smc_localization.offline.job import Job
from smc_localization.offline.recording import open_recording
from smc_localization.offline.replay import recorded_messages
from smc_localization.offline.results import Results
from smc_localization.offline.topics import Topics, find_topics
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum
from smc_localization.pipeline.interruption import Interruption

AnyJob = TypeVar("AnyJob", bound=Job[Any])
NO_FRAMES = {"base_frame": "", "odom_frame": ""}
_YOUNG_OBJECTS = 100_000  # between collections: more than a run holds, which is no garbage


class Source(NamedTuple):
    """A recording or a simulated drive."""

    name: str  # to follow the estimator's in the title
    topics: Topics
    messages: Iterable[tuple[str, Any]]
    total: int | None  # of the messages
    truth: Callable[[], Trajectory | None]  # asked only once the estimator has finished
    logged_stamps: Mapping[int, int] | None = None
    warnings: Sequence[str] = ()  # read once the messages have ended


def with_options(
    arguments: Namespace, kind: type[Job[Any]], values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the parameters' values with those of --initial-pose, and of --map or --landmarks."""
    values = dict(values)
    if arguments.initial_pose is not None:
        values["initial_pose"] = arguments.initial_pose
    if file := vars(arguments).get(kind.map_parameter):
        values[kind.map_parameter] = str(file.absolute())  # so params.yaml works from any folder
    return values


def input_files(
    arguments: Namespace, kind: type[Job[Any]], values: Mapping[str, Any]
) -> dict[Path, str]:
    """Return what a command reads and must not overwrite, as `out_folder.claim` takes it."""
    files = {
        **dict.fromkeys(arguments.params, "the parameter file"),
        values.get(kind.map_parameter): "the map to start from",
        vars(arguments).get("recording"): "the recording",
        vars(arguments).get("truth"): "the truth",
    }
    return {user_path(str(file)): what for file, what in files.items() if file}


def run_recording(arguments: Namespace, kind: type[AnyJob], values: Mapping[str, Any]) -> AnyJob:
    """Replay the recording that the arguments name."""
    values = with_options(arguments, kind, values)
    settings = kind.settings.from_values(values)
    truth = read_tum(arguments.truth) if arguments.truth else None
    with open_recording(arguments.recording) as recording:
        topics = find_topics(recording, settings, given=values)
        values |= topics.parameters(settings.topic_parameters())
        values |= NO_FRAMES if isinstance(recording, CarmenLog) else {}
        source = Source(
            f"on {arguments.recording}",
            topics,
            recorded_messages(recording, topics),
            recording.count(topics.names()),
            lambda: truth,
            recording.logged_stamps,
            recording.warnings,
        )
        return run_job(arguments, kind, values, source)


def run_job(
    arguments: Namespace, kind: type[AnyJob], values: Mapping[str, Any], source: Source
) -> AnyJob:
    """Replay into --out, and tell how it went. What has ended it early is raised after that."""
    settings, out = kind.settings.from_values(values), arguments.out
    inputs = input_files(arguments, kind, values)
    out_folder.claim(out, kind.files, inputs)
    if not settings.values().get("replace_map"):
        out_folder.spare_other_maps(out, kind.files, ", or add -p replace_map:=true")
    with announcing_compilation(tell), out_folder.naming_leftovers(out, inputs, tell):
        job = abandonable(lambda: kind(f"{kind.label} {source.name}", settings, source.topics))
        abandonable(job.warm_up)
        abandonable(sweeps.warm_up)
        gc.freeze()  # or each collection, and the exit, walks through all of numba's objects
        gc.set_threshold(_YOUNG_OBJECTS)
        try:
            with (
                noting_interruptions() as interruption,
                progress_bar(kind.label, source.messages, source.total) as messages,
            ):
                results = job.run(messages, out, interruption, source.logged_stamps)
        finally:
            warn(*job.notices)
        failure = _present(results, job, source, interruption, arguments)
    if failure:
        raise failure
    return job


def _present(
    results: Results,
    job: Job[Any],
    source: Source,
    interruption: Interruption,
    arguments: Namespace,
) -> BaseException | None:
    """Measure the errors, write the report and print the summary. Return what went wrong."""
    out = arguments.out
    kept = f"; the files in {out} hold the first {results.seconds:,.1f} s"
    failure: BaseException | None = InputError(f"{job.damage}{kept}") if job.damage else None
    if interruption.signal:
        failure = Stopped(interruption.signal, kept)
    try:
        if known := source.truth():
            results.compare_with(known)
    except InputError as error:
        failure = failure or InputError(f"{error}; the results are in {out}, without errors")
    warnings = [*source.warnings, *results.warnings]
    results.warnings = [str(failure), *warnings] if failure else warnings
    if not arguments.no_report:
        from smc_localization.offline.report import report_page  # matplotlib is slow to import

        page = report_page(results)
        with out_folder.writing(out, [out_folder.REPORT], warn):
            write_atomically(out / out_folder.REPORT, page)
    summarise(results, out, not arguments.no_report)
    warn(*warnings)
    return failure
