"""Click settings and parameter types for the benchmarks' command lines."""

from pathlib import Path

import click

CONTEXT_SETTINGS = {"show_default": True}
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
