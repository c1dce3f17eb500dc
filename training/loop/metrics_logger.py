"""A run's log, as JSON Lines and as TensorBoard's events."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from keyphrase.model.atomic import write_atomically
from keyphrase.training.data.run_directory import RunDirectory

_POSITION_KEYS = ("phase", "step", "run_step")


class MetricsLogger(AbstractContextManager["MetricsLogger"]):
    """Rewrites the log from `restored_entries`, so that steps repeated on resuming appear once."""

    def __init__(self, run: RunDirectory, restored_entries: Sequence[dict[str, Any]]) -> None:
        self._log_path = run.path / "log.jsonl"
        with write_atomically(self._log_path) as temporary_path:
            temporary_path.write_text(
                "".join(f"{json.dumps(entry)}\n" for entry in restored_entries), "ascii"
            )
        events_directory = run.path / "tensorboard"
        for stale_file in events_directory.glob("events.out.tfevents.*"):
            stale_file.unlink()
        # A running TensorBoard discards the events that it has read from `purge_step` on.
        self._writer: Any = SummaryWriter(str(events_directory), purge_step=0, flush_secs=10)
        for entry in restored_entries:
            self._write_scalars(entry)

    def log_entry(self, entry: dict[str, Any]) -> None:
        """Append `entry` to the log file and to TensorBoard's events."""
        with self._log_path.open("a", encoding="ascii") as file:
            print(json.dumps(entry), file=file)
        self._write_scalars(entry)

    def _write_scalars(self, entry: dict[str, Any]) -> None:
        """Write the metrics of `entry` at its `run_step`. All rounds share the same tags."""
        group = "validation" if "documents" in entry else entry["phase"].split()[0]
        for name, value in entry.items():
            if name not in _POSITION_KEYS:
                self._writer.add_scalar(f"{group}/{name}", value, entry["run_step"])

    def __exit__(self, *_: object) -> None:
        self._writer.close()
