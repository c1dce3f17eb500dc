import shutil

import pytest
from processes import ROOT


@pytest.fixture
def checkout(tmp_path):
    """Return a directory with a copy of every file that the Makefile and an installer read."""
    directory = tmp_path / "checkout"
    for name in ("model", "service", "training"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".python-version", "Makefile", "README.md", "pyproject.toml", "uv.lock"):
        shutil.copy(ROOT / name, directory)
    return directory
