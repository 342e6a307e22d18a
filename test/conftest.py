import os
from pathlib import Path

import pytest
from support import unavailable


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public recordings."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SMC_DATA") or default).resolve()
    if not folder.is_dir():
        unavailable(f"no recordings in {folder}: set SMC_DATA to their folder")
    return folder
