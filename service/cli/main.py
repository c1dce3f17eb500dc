"""The `keyphrase` command."""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from keyphrase.model import KeyphraseError
from keyphrase.model.errors import format_message
from keyphrase.service.cli.output import format_flag
from keyphrase.service.files.readers.source import replace_control_characters

_MODULE_BY_COMMAND = {
    **{name: name for name in ("serve", "generate", "report", "evaluate")},
    **dict.fromkeys(("train", "finetune", "export"), "train"),
    **{name: name for name in ("study", "vocabulary")},
}
_FILE_LIST_OPTIONS = ("--train", "--valid", "--test")
_FILE_LIST_COMMANDS = (["train"], ["study"], ["vocabulary", "build"])
_INTERRUPTED_EXIT_CODE = 130


class _LazyGroup(click.Group):
    """Imports a command's module only when it is requested, which shortens start-up."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_BY_COMMAND)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_BY_COMMAND:
            return None
        module = import_module(f"{__package__}.{_MODULE_BY_COMMAND[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


app = _LazyGroup(
    help="Present and absent keyphrases for a title and an abstract.",
    context_settings={"show_default": True},
)


def run() -> None:
    """Run `main` as the process's entry point. On success, exit without freeing every object."""
    exit_codes: list[object] = []
    atexit.register(_exit_immediately, exit_codes)  # registered first, so that it runs last
    try:
        main()
    except SystemExit as system_exit:
        exit_codes.append(system_exit.code or 0)
        raise


def _exit_immediately(exit_codes: list[object]) -> None:
    """Flush the output and skip interpreter shutdown, if `exit_codes` records a success."""
    if exit_codes == [0]:
        with suppress(OSError, ValueError):  # which a normal shutdown reports
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(0)


def main() -> None:
    """Run the command in `sys.argv` and exit. A user's error is printed as one line."""
    try:
        sys.exit(app(expand_file_lists(sys.argv[1:]) or ["--help"], standalone_mode=False))
    except click.ClickException as error:  # an invalid option or environment variable
        print(f"keyphrase: {error.format_message()}", file=sys.stderr)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(_INTERRUPTED_EXIT_CODE)
    except (KeyphraseError, OSError) as error:
        sys.exit(f"keyphrase: {replace_control_characters(format_message(error, format_flag))}")


def expand_file_lists(arguments: list[str]) -> list[str]:
    """Return `arguments` with `--train a b`, from a shell wildcard, as `--train a --train b`."""
    expanded: list[str] = []
    command = next((words for words in _FILE_LIST_COMMANDS if arguments[: len(words)] == words), [])
    if not command or "".join(arguments[len(command) :][:1]).startswith("-"):
        return arguments  # a trailing recipe or vocabulary would be mistaken for a file
    for argument in arguments:
        if (
            len(expanded) > 1
            and expanded[-2] in _FILE_LIST_OPTIONS
            and not argument.startswith("-")
        ):
            expanded.append(expanded[-2])
        expanded.append(argument)
    return expanded
