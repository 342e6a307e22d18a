"""The localizer's error on the indoor logs, by default and with each AMCL parameter file."""

from collections.abc import Iterator

from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import SEEDS, follow, load_log, resets, rms_error, started
from benchmarks.recordings import recordings_folder
from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.pipeline.amcl import translate

_TARGETS = {"intel": (0.042, 0.030), "fr079": (0.055, 0.040)}


def measure(seeds: int | None) -> Iterator[Figure]:
    """Report the worst seed, and the worst file."""
    files = []
    for path in sorted((recordings_folder() / "amcl_params").glob("*.yaml")):
        values = translate(read_parameters(str(path), "amcl"))[0]
        files.append({k: v for k, v in values.items() if k in LocalizerParameters.declarations()})
    defaults = [{"seed": seed} for seed in range(seeds or SEEDS)]
    for name, (required, aim) in _TARGETS.items():
        log, false_resets = load_log(name), 0
        for what, runs in (("worst seed", defaults), ("worst AMCL file", files)):
            tracks = [follow(started(log.grid, log.start, **run), log.frames) for run in runs]
            error = max(rms_error(log, track) for track in tracks)
            false_resets += sum(map(resets, tracks))
            targets = Target(most=required), Target(most=aim)
            yield Figure(f"{name}, RMS error, {what}", error, "m", *targets)
        yield Figure(f"{name}, false resets", false_resets, "", Target(most=0))
