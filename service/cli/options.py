"""Options that several commands share."""

import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import click

from keyphrase.model.schema import GPU_MEMORY, Device
from keyphrase.service.cli.output import print_notice
from keyphrase.service.files.formats.registry import READABLE_FORMATS
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.http.settings import format_variable_name

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH, EXISTING_PATH = click.Path(path_type=Path), click.Path(exists=True, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
INPUT_PATH = click.Path(exists=True, allow_dash=True, path_type=Path)


def define_flag(name: str, help: str) -> Decorator:
    """Return a decorator that adds the boolean option `name`, described by `help`."""
    return click.option(name, is_flag=True, help=help)


def define_environment_option(name: str, **settings: Any) -> Decorator:
    """Return a decorator that adds the option `name`, which a KEYPHRASE_ variable also sets.

    `settings` are passed to `click.option`.
    """
    envvar = format_variable_name(name.removeprefix("--").replace("-", "_"))
    return click.option(name, envvar=envvar, show_envvar=True, **settings)


def define_format_option(name: str, formats: list[str], help: str) -> Decorator:
    """Return a decorator that adds the option `name`, whose value must be one of `formats`."""

    def validate_format(value: str) -> str:
        return "" if value in formats else f"{value!r} is not one of {', '.join(formats)}"

    help = f"{', '.join(formats)}. {help}"
    return _define_validated_option(name, validate_format, metavar="NAME", help=help)


def _define_validated_option(
    name: str, validate: Callable[[str], str], **settings: Any
) -> Decorator:
    """Return a decorator that adds the option `name`; `validate` returns an error message or ""."""

    def check_value(_context: click.Context, _: click.Parameter, value: str | None) -> str | None:
        if value is not None and (message := validate(value)):
            raise click.BadParameter(message)
        return value

    return click.option(name, callback=check_value, **settings)


def _combine_options(*options: Decorator) -> Decorator:
    """Return one decorator that adds all `options`, in order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def _define_column_option(role: str, contents: str) -> Decorator:
    """Return a decorator that adds `--ROLE-column`, which names the column with `contents`."""
    help = f"The column with the {contents}, if its name is not a standard one."
    return click.option(f"--{role}-column", metavar="NAME", help=help)


def _validate_encoding(name: str) -> str:
    """Return an error message if `name` is not a text encoding, else an empty string."""
    try:
        "a".encode(name or "utf-8")
    except LookupError, UnicodeError:
        return f"no encoding is named {name}; expected a name such as utf-8 or cp1252"
    return ""


def _validate_source_code(code: str) -> str:
    """Return an error message if `code` is not a MARC source code, else an empty string."""
    is_valid = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9/_.-]{0,63}", code)
    return "" if is_valid else f"{code!r} is not a short code of letters and digits, such as mesh"


model = define_environment_option(
    "--model", type=PATH, metavar="BUNDLE", help="A bundle to use for the languages it supports."
)
device_and_threads = _combine_options(
    define_environment_option(
        "--device",
        type=click.Choice(get_args(Device)),
        default="auto",
        help="auto uses a GPU if one is available.",
    ),
    define_environment_option(
        "--threads", type=click.IntRange(1), help="The maximum number of cores; by default all."
    ),
)
gpu_memory = define_environment_option(
    "--gpu-memory",
    type=click.IntRange(256),
    default=GPU_MEMORY,
    metavar="MB",
    help="The maximum GPU memory for one worker's tensors.",
)
engine_options = _combine_options(model, device_and_threads, gpu_memory)
input_options = _combine_options(
    _define_column_option("title", "titles"),
    _define_column_option("abstract", "abstracts"),
    _define_validated_option(
        "--keyword-separator",
        lambda separator: "" if separator else "it cannot be empty",
        help="The separator between the keywords in a cell.",
    ),
    define_format_option(
        "--input-format", READABLE_FORMATS, "By default, detected from the content."
    ),
    _define_validated_option(
        "--encoding",
        _validate_encoding,
        help="The input's encoding, if not UTF-8, UTF-16 or Windows-1252.",
    ),
)
id_column = _define_column_option("id", "ids")
label_column = _define_column_option("label", "keyphrases or subjects")
language = click.option(
    "--language", metavar="CODE", help="The texts' language, such as de; by default detected."
)
vocabulary = click.option(
    "--vocabulary", type=EXISTING_PATH, help="A vocabulary file, or a built vocabulary's directory."
)
label_language = click.option(
    "--label-language", metavar="CODE", help="The language of the subjects' labels."
)
source_code = _define_validated_option(
    "--source-code",
    _validate_source_code,
    metavar="CODE",
    help="The vocabulary's code in MARC's $2.",
)


def create_read_options(
    title_column: str | None = None,
    abstract_column: str | None = None,
    keyword_separator: str | None = None,
    input_format: str | None = None,
    encoding: str | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    has_subjects: bool = False,
) -> ReadOptions:
    """Return `ReadOptions` for the values of `input_options`, `id_column` and `label_column`.

    If `has_subjects`, the labels are a vocabulary's subjects rather than free keywords.
    """
    columns = Columns(
        title_column,
        abstract_column,
        id_column,
        labels=label_column,
        labels_are_subjects=has_subjects,
    )
    return ReadOptions(columns, encoding, input_format, keyword_separator, print_notice)
