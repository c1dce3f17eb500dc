"""A built vocabulary's directory: a manifest, and arrays that every worker memory-maps."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from keyphrase.model.arrays import Array, NamedArrays
from keyphrase.model.errors import InputError, VocabularyError

FORMAT_VERSION = 1
MANIFEST_FILE, ARRAYS_FILE = "manifest.json", "vocabulary.safetensors"
SHIPPED_DIRECTORY = Path(__file__).with_name("shipped")
_DTYPES = {
    "BOOL": "?",
    "U8": "u1",
    "I8": "i1",
    "I32": "<i4",
    "I64": "<i8",
    "U64": "<u8",
    "F32": "<f4",
}


@dataclass(frozen=True)
class Manifest:
    """The metadata of a built vocabulary. The field names are the keys of manifest.json."""

    concepts: int
    languages: list[str]  # of its labels, most frequent first; empty if they are untagged
    label_language: str
    source_code: str  # for MARC's $2
    records: int = 0
    uses_phrases: bool = True  # whether the ranker reads the model's keyphrases
    # Whether a concept with no label in the text's language is matched by one in another.
    # Only records can show which labels of another language are false friends, as "Gift" is.
    borrows_labels: bool = False
    quality: dict[str, float] = field(default_factory=dict)  # on held-out records
    format_version: int = FORMAT_VERSION
    checksum: str = ""

    def check_label_language(self, language: str | None) -> None:
        """Raise InputError if the labels have language tags and none of them is `language`."""
        if language and self.languages and language not in self.languages:
            message = (
                f"the vocabulary has no labels in {language}, only in {', '.join(self.languages)}"
            )
            raise InputError("invalid_request", message)


def write_directory(directory: Path, manifest: Manifest, arrays: Mapping[str, Array]) -> None:
    """Write `arrays` and `manifest`, with the checksum of the array file, to `directory`."""
    directory.mkdir(exist_ok=True)
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    save_file(contiguous, directory / ARRAYS_FILE)
    manifest = replace(manifest, checksum=_compute_checksum(directory / ARRAYS_FILE))
    (directory / MANIFEST_FILE).write_text(json.dumps(asdict(manifest), indent=2) + "\n")
    # safetensors makes its file private, and a server may run as another user.
    (directory / ARRAYS_FILE).chmod((directory / MANIFEST_FILE).stat().st_mode)


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest in `directory`, after checking its format version and checksum."""
    for name in (MANIFEST_FILE, ARRAYS_FILE):
        if not (directory / name).is_file():
            raise VocabularyError(f"{directory} is not a built vocabulary: it has no {name}")
    try:
        values = json.loads((directory / MANIFEST_FILE).read_bytes())
        if (version := values["format_version"]) > FORMAT_VERSION:
            raise VocabularyError(
                f"vocabulary {directory} is from a newer release: its format version is {version}, "
                f"and this release reads up to {FORMAT_VERSION}. Upgrade keyphrase-service"
            )
        manifest = Manifest(**values)
    except (ValueError, KeyError, TypeError) as error:
        reason = f"{MANIFEST_FILE} is not valid ({type(error).__name__}: {error})"
        raise VocabularyError(f"vocabulary {directory} is damaged: {reason}") from error
    if _compute_checksum(directory / ARRAYS_FILE) != manifest.checksum:
        reason = f"{ARRAYS_FILE} does not match its checksum"
        raise VocabularyError(f"vocabulary {directory} is damaged: {reason}")
    return manifest


def map_arrays(path: Path) -> NamedArrays:
    """Return read-only, memory-mapped views of the arrays in the safetensors file at `path`.

    The safetensors library would give every process a copy.
    """
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int(data[:8].view("<u8")[0])
    return {
        name: data[start:][slice(*header["data_offsets"])]
        .view(_DTYPES[header["dtype"]])
        .reshape(header["shape"])
        for name, header in json.loads(data[8:start].tobytes()).items()
    }


def _compute_checksum(path: Path) -> str:
    """Return the CRC-32 of the file at `path`, in hexadecimal."""
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"
