"""Formatting of what the commands print: options in messages, notices and metrics."""

from collections.abc import Mapping
from functools import partial

from keyphrase.model.errors import Option
from keyphrase.service.files.readers import source

_MIN_NAME_WIDTH = 27


def format_flag(option: Option) -> str:
    """Return `option` as a command-line flag: `--title-column`, or `--device cpu`."""
    flag = f"--{option.name.replace('_', '-')}"
    return flag if option.value is None else f"{flag} {option.value}"


print_notice = partial(source.print_notice, format_option=format_flag)


def format_metrics(metrics: Mapping[str, object]) -> str:
    """Return `metrics` as a table, with one name and its value on a line."""
    width = max(_MIN_NAME_WIDTH, max(map(len, metrics)) + 1)
    return "\n".join(f"{name:{width}}{value}" for name, value in metrics.items())
