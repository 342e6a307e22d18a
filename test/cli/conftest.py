from typing import NamedTuple

import pytest

from smc_localization.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def refusal(self):
        """The one message of a command that has refused its input."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert (self.status, len(lines)) == (2, 1), self
        return lines[0]


@pytest.fixture
def smc(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: Outcome(main(list(map(str, words))), *capsys.readouterr())
