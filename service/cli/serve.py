"""`keyphrase serve`"""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from keyphrase.model import Model
from keyphrase.model.schema import Device
from keyphrase.service.cli import options as shared
from keyphrase.service.http.settings import Settings, format_variable_name

_RANGE_BY_TYPE: dict[object, Any] = {int: click.IntRange, float: click.FloatRange}


def _add_setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with an option for every field of `Settings`."""
    for setting in reversed(fields(Settings)):
        metadata, range_type = setting.metadata, _RANGE_BY_TYPE.get(setting.type)
        command = shared.define_environment_option(
            f"--{setting.name.replace('_', '-')}",
            type=range_type(metadata["min"], metadata["max"]) if range_type else str,
            default=setting.default,
            multiple=setting.type == Sequence[str],
            help=metadata["help"],
        )(command)
    return command


@click.command()
@shared.define_environment_option(
    "--model",
    type=shared.PATH,
    multiple=True,
    metavar="BUNDLE",
    help="A bundle to use for its languages, instead of a shipped one; may be repeated.",
)
@shared.device_and_threads
@shared.gpu_memory
@_add_setting_options
def serve(
    model: tuple[Path, ...], device: Device, threads: int | None, gpu_memory: int, **settings: Any
) -> None:
    """Serve POST /keyphrases over HTTP."""
    from keyphrase.service.http import server  # slow to import, and no other command needs it

    if settings["api_key"] is None:
        # Click treats an empty variable as unset, and a failed `$(cat key)` leaves it empty.
        settings["api_key"] = os.environ.get(format_variable_name("api_key"))
    known_variables = {option.envvar for option in serve.params}
    unknown_variables = sorted(
        name for name in os.environ.keys() - known_variables if name.startswith("KEYPHRASE_")
    )
    first_bundle, others = (model[0], model[1:]) if model else (None, ())
    create_model = partial(
        Model, first_bundle, device, threads, gpu_memory, "fair", extra_bundles=others
    )
    server.serve(create_model, device, Settings(**settings), unknown_variables)
