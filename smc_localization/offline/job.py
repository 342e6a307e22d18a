"""What every estimator's run without ROS has in common: messages in, files out."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from smc_localization.base.errors import InputError
from smc_localization.base.files import write_atomically
from smc_localization.base.parameter_files import format_parameters
from smc_localization.estimators.estimate import Status
from smc_localization.offline import out_folder
from smc_localization.offline.damage import DamageError
from smc_localization.offline.interruption import Stopped
from smc_localization.offline.journal import STATUSES, Journal
from smc_localization.offline.replay import replay
from smc_localization.offline.results import ODOMETRY, ONLINE, SMOOTHED, Results
from smc_localization.offline.topics import Topics
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import write_tum
from smc_localization.pipeline.interruption import Interruption
from smc_localization.pipeline.parameters import InputParameters
from smc_localization.pipeline.pipeline import Pipeline

AnyPipeline = TypeVar("AnyPipeline", bound=Pipeline[Any])


class Job(Generic[AnyPipeline]):
    """One run. Making it checks the settings and loads the map."""

    label: ClassVar[str]
    settings: ClassVar[type[InputParameters]]
    map_parameter: ClassVar[str] = ""  # the one that names the map to start from
    files: ClassVar[tuple[str, ...]] = (
        out_folder.TRAJECTORY,
        out_folder.DIAGNOSTICS,
        out_folder.PARAMETERS,
        out_folder.REPORT,
    )

    def __init__(self, title: str, settings: Any, topics: Topics) -> None:
        self.damage: DamageError | None = None  # what ended the recording early
        self.notices: list[str] = []  # of files, which says nothing of how the run went
        self._title, self._topics, self._journal = title, topics, Journal()
        self._pipeline = self._new_pipeline(settings)
        self._values = self._pipeline.parameters.values()

    def warm_up(self) -> None:
        """Load or compile the kernels."""
        raise NotImplementedError

    def run(
        self,
        messages: Iterable[tuple[str, Any]],
        out: Path,
        interruption: Interruption,
        logged_stamps: Mapping[int, int] | None = None,
    ) -> Results:
        """Replay, and write all files but the report. Without a single pose, touch none.

        logged_stamps: the recording's own stamps, by those that its messages were given.
        """
        journal, pipeline, started = self._journal, self._pipeline, time.perf_counter()
        try:
            replay(messages, self._topics, pipeline, journal, interruption)
        except DamageError as error:
            self.damage = error
        finally:
            if journal:
                journal.logged_stamps = logged_stamps or {}
                self._write_online_files(out)
        if not journal:
            if interruption.signal:
                raise Stopped(interruption.signal)
            raise self.damage or InputError(pipeline.waiting_for() or "nothing was usable")
        unused = {f"not used: {topic}": why for topic, why in self._topics.unused.items()}
        results = Results(
            self._title,
            self._values,
            journal,
            {ONLINE: journal.trajectory(), ODOMETRY: journal.odometry()},
            pipeline.dimension == 3,
            [f"at the end, {fault}" for fault in journal.faults],
            dict(sorted((+pipeline.counters).items())),
            pipeline.details() | unused,
        )
        own = [name for name in self.files if name not in Job.files]
        maps = out_folder.maps_among(own)
        map_file = out.joinpath(*maps[:1])  # unused by a job that makes none
        if interruption.signal and any((out / name).exists() for name in maps):
            map_file = out_folder.free_name(map_file, "-partial")
            own = [name for name in own if name not in maps]
            self.notices.append(f"the earlier map is kept, and this run's is in {map_file}")
        with out_folder.writing(out, own, self.notices.append):
            self._conclude(results, out, map_file)
        if count := journal.reinitialisations:
            results.warnings.append(f"the particles' weights were unusable {count:,} times")
        results.wall_seconds = time.perf_counter() - started
        return results

    def _new_pipeline(self, settings: Any) -> AnyPipeline:
        raise NotImplementedError

    def _conclude(self, results: Results, out: Path, map_file: Path) -> None:
        """Add what only this estimator knows to the results, and write its own files."""
        raise NotImplementedError

    def _doubts(self) -> list[str]:
        last = STATUSES[int(self._journal.updates()[1]["status"][-1])]
        warning = f"the status at the end is {last.value}: the last pose is not reliable"
        return [] if last is Status.TRACKING else [warning]

    def _add_smoothed(self, results: Results, out: Path, path: Trajectory) -> None:
        self._write_path(out / out_folder.SMOOTHED, path)
        online, odometry = results.paths.values()
        results.paths = {ONLINE: online, SMOOTHED: path, ODOMETRY: odometry}

    def _write_path(self, file: Path, path: Trajectory) -> None:
        write_tum(file, path.in_order() if self._journal.logged_stamps else path)

    def _write_online_files(self, out: Path) -> None:
        names = out_folder.TRAJECTORY, out_folder.DIAGNOSTICS, out_folder.PARAMETERS
        # Leave to replace one map must not pass to the runs that take this file.
        lasting = self._values | ({"replace_map": False} if "replace_map" in self._values else {})
        with out_folder.writing(out, names, self.notices.append):
            self._write_path(out / out_folder.TRAJECTORY, self._journal.trajectory())
            self._journal.write_diagnostics(out / out_folder.DIAGNOSTICS)
            write_atomically(out / out_folder.PARAMETERS, format_parameters(lasting))
        out_folder.remove_own(out / out_folder.REPORT)  # it tells of an earlier run
