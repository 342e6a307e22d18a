import os
import shutil
import subprocess
import sys
from pathlib import Path

import smc_localization

CALLEE = """
from smc_localization.base.kernels import inner
@inner
def factor(): return {}
"""
CALLER = """
from smc_localization.base.kernels import kernel
from smc_localization.smc.callee import factor
@kernel
def scaled(x): return factor() * x
"""
PROGRAM = """
from smc_localization.base.kernels import announcing_compilation
from smc_localization.models.caller import scaled
with announcing_compilation(lambda message: print(message.split()[0])):
    print(scaled(10))
"""


def test_kernels_are_cached_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "smc_localization"
    shutil.copytree(Path(smc_localization.__file__).parent, package, symlinks=True)
    (package / "models/caller.py").write_text(CALLER)
    (package / "smc/callee.py").write_text(CALLEE.format(2))

    def run():
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run() == ["Compiling", "20"]
    (package / "cli/__init__.py").write_text("# changed")
    assert run() == ["20"]
    (package / "smc/callee.py").write_text(CALLEE.format(3))
    assert run() == ["Compiling", "30"]
