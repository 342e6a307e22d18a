"""The `fastslam` job without ROS: messages in, files out."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from smc_localization.base.errors import InputError
from smc_localization.base.files import write_atomically
from smc_localization.base.parameter_files import format_parameters
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.maps.landmark_file import write_landmarks
from smc_localization.offline import out_folder
from smc_localization.offline.damage import DamageError
from smc_localization.offline.interruption import Interruption
from smc_localization.offline.journal import STATUSES, Journal
from smc_localization.offline.replay import replay
from smc_localization.offline.results import ODOMETRY, ONLINE, SMOOTHED, Results
from smc_localization.offline.topics import Topics
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import write_tum
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings

FILES = (
    out_folder.TRAJECTORY,
    out_folder.SMOOTHED,
    out_folder.DIAGNOSTICS,
    out_folder.LANDMARKS,
    out_folder.PARAMETERS,
    out_folder.REPORT,
)


class FastSlamReplay:
    """One run. Making it checks the settings and loads the map."""

    def __init__(self, title: str, settings: FastSlamSettings, topics: Topics) -> None:
        self.damage: DamageError | None = None  # what ended the recording early
        self._title, self._topics = title, topics
        self._pipeline = FastSlamPipeline(settings)
        self.settings = self._pipeline.settings
        self._journal = Journal()

    def run(
        self, messages: Iterable[tuple[str, Any]], out: Path, interruption: Interruption
    ) -> Results:
        """Replay, and write all files but the report. Without a single pose, touch none."""
        journal, started = self._journal, time.perf_counter()
        try:
            replay(messages, self._topics, self._pipeline, journal, interruption)
        except DamageError as error:
            self.damage = error
        finally:
            if journal:
                self._write_online_files(out)
        if not journal:
            if interruption.signal:
                raise KeyboardInterrupt
            raise self.damage or InputError(self._pipeline.waiting_for() or "nothing was usable")
        odometry, hindsight = journal.odometry(), smooth(self._pipeline.estimator.history())
        poses = hindsight.poses_at(journal.updates_so_far(), odometry.poses)
        smoothed = Trajectory(odometry.stamps, poses)
        write_landmarks(out / out_folder.LANDMARKS, hindsight.landmarks)
        write_tum(out / out_folder.SMOOTHED, smoothed)
        return Results(
            self._title,
            self.settings.values(),
            journal,
            {ONLINE: journal.trajectory(), SMOOTHED: smoothed, ODOMETRY: odometry},
            hindsight.landmarks,
            self.settings.dimension == 3,
            time.perf_counter() - started,
            self._warnings(len(hindsight.landmarks.ids)),
            dict(sorted((+self._pipeline.counters).items())),
            self._sensors(),
        )

    def _sensors(self) -> dict[str, str]:
        learnt = self._pipeline.estimator.learnt_noise()
        return (
            self._pipeline.details()
            | {f"noise of {name}": noise for name, noise in learnt.items()}
            | {f"not used: {topic}": why for topic, why in self._topics.unused.items()}
        )

    def _write_online_files(self, out: Path) -> None:
        write_tum(out / out_folder.TRAJECTORY, self._journal.trajectory())
        self._journal.write_diagnostics(out / out_folder.DIAGNOSTICS)
        write_atomically(out / out_folder.PARAMETERS, format_parameters(self.settings.values()))
        (out / out_folder.REPORT).unlink(missing_ok=True)  # it tells of an earlier run

    def _warnings(self, landmarks: int) -> list[str]:
        warnings = [f"at the end, {fault}" for fault in self._journal.faults]
        last = STATUSES[int(self._journal.updates()[1]["status"][-1])]
        if not landmarks:
            still = np.ptp(self._journal.odometry().poses, axis=0).max() < 1e-3
            sequel = "and odometry never moved" if still else "so the trajectory is only odometry's"
            warnings.append(f"no landmarks were found, {sequel}")
        elif last is not Status.TRACKING:
            warnings.append(f"the status at the end is {last.value}: the last pose is not reliable")
        if count := self._journal.reinitialisations:
            warnings.append(f"the particles' weights were unusable {count:,} times")
        return warnings
