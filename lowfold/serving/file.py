"""A whole model in one safetensors file, as docs/model-files.md describes it.

The header is written here and not by the safetensors library, so that the tensors are copied
a piece at a time and the checksum stands first, where it can cover everything after it.
"""

import hashlib
import json
from typing import IO, Any

from lowfold.card import ModelCard, SavedModel
from lowfold.errors import DamagedFile, ForeignFile, IncompleteFile, ModelFileError
from lowfold.storage import FORMAT_VERSION, malformed, require_known_format

MOST_HEADER_BYTES = 100_000_000
"""safetensors opens no file with a longer header."""

_FORMAT, _CARD, _DESCRIPTION = "lowfold.format", "lowfold.card", "lowfold.description"
_OPENING = b'{"__metadata__": {"lowfold.checksum": "'
_CHECKSUM = slice(8 + len(_OPENING), 8 + len(_OPENING) + 64)
_PIECE_BYTES = 2**20


def write_model(file: IO[bytes], card: ModelCard, description: str, weights: IO[bytes]) -> str:
    """Write to a new, seekable file, and return the checksum. One model gives the same bytes."""
    entries = json.loads(weights.read(_header_length(weights.read(8))))
    # Weights that came from `read_model` are a whole file already.
    entries = {k: v for k, v in entries.items() if k not in ("__metadata__", _CARD, _DESCRIPTION)}
    n_bytes = max((entry["data_offsets"][1] for entry in entries.values()), default=0)
    texts = {_CARD: json.dumps(card.to_json()), _DESCRIPTION: description}
    header, appended = _header(texts, entries), b""
    if len(header) > MOST_HEADER_BYTES:
        for name, text in texts.items():
            start = n_bytes + len(appended)
            appended += text.encode()
            end = n_bytes + len(appended)
            entries[name] = {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]}
        header = _header({}, entries)

    start = len(header).to_bytes(8, "little") + header
    digest = hashlib.sha256(start[_CHECKSUM.stop :])
    file.write(start)
    for offset in range(0, n_bytes, _PIECE_BYTES):
        piece = weights.read(min(_PIECE_BYTES, n_bytes - offset))
        digest.update(piece)
        file.write(piece)
    digest.update(appended)
    file.write(appended)
    file.seek(_CHECKSUM.start)
    file.write(digest.hexdigest().encode())
    return digest.hexdigest()


def read_model(file: IO[bytes]) -> SavedModel:
    """Check a file and return its model, or raise the `ModelFileError` that says why not."""
    start = file.read(_CHECKSUM.stop)
    file.seek(0)
    if not start.startswith(_OPENING, 8):
        raise _refusal(start, _header_of(file))
    content = file.read()
    checksum = hashlib.sha256(memoryview(content)[_CHECKSUM.stop :]).hexdigest()
    file.seek(0)
    if checksum.encode() != start[_CHECKSUM] or not (header := _header_of(file)):
        raise _changed()
    data_start = 8 + _header_length(content)

    def text(name: str) -> str:
        if name not in header:
            return str(header["__metadata__"][name])
        first, last = header[name]["data_offsets"]
        return content[data_start + first : data_start + last].decode()

    try:
        require_known_format(int(text(_FORMAT)))
        return SavedModel(ModelCard.from_json(json.loads(text(_CARD))), text(_DESCRIPTION), content)
    except ModelFileError:
        raise
    except KeyError as error:
        raise malformed(f"its metadata lacks {error}") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise malformed("its card or its format version is not valid") from error


def _header(texts: dict[str, str], entries: dict[str, Any]) -> bytes:
    metadata = json.dumps({_FORMAT: str(FORMAT_VERSION), **texts})
    tensors = "".join(f", {json.dumps(name)}: {json.dumps(e)}" for name, e in entries.items())
    header = _OPENING + f'{"0" * 64}", {metadata[1:]}{tensors}}}'.encode()
    return header + b" " * (-len(header) % 8)  # So that the tensors are aligned in memory.


def _header_length(start: bytes) -> int:
    return int.from_bytes(start[:8], "little")


def _header_of(file: IO[bytes]) -> dict[str, Any]:
    """Return the header of a safetensors file, and nothing for any other file."""
    length = _header_length(file.read(8))
    try:
        header = json.loads(file.read(length)) if length <= MOST_HEADER_BYTES else None
    except (ValueError, RecursionError):
        return {}
    return header if isinstance(header, dict) else {}


def _changed() -> DamagedFile:
    return malformed("its file was cut short, or changed after it was written")


def _refusal(start: bytes, header: dict[str, Any]) -> ModelFileError:
    """Tell what a file is that does not open as `write_model`'s do."""
    metadata = header.get("__metadata__")
    if isinstance(metadata, dict) and _FORMAT in metadata:
        if (version := str(metadata[_FORMAT])).isdecimal() and len(version) < 10:
            require_known_format(int(version))
        return _changed()
    opening = start[8 : _CHECKSUM.start]
    n_wrong = sum(given != due for given, due in zip(opening, _OPENING, strict=False))
    if opening and n_wrong <= len(opening) // 20:
        return _changed()
    if "model.encoder.scaler.centre" in header:
        return IncompleteFile(
            "incomplete_file",
            "The file holds a model's tensors without its description, as downloads from Lowfold "
            "0.1.0 do. Upgrade the service that has the model, and download it again: it need not "
            "be fitted again.",
        )
    return ForeignFile(
        "foreign_file",
        f"The file is not a Lowfold model: {_what(start, header)}. Use one from a model's `save`, "
        "or from `GET /v1/models/{id}/weights`.",
    )


def _what(start: bytes, header: dict[str, Any]) -> str:
    if not start:
        return "it is empty"
    if header:
        return "it is a safetensors file from another program"
    if start[:1] == b"\x08" and start[2:3] == b"\x12":
        return "it looks like ONNX, which onnxruntime opens"
    if start.startswith((b"\x80", b"PK\x03\x04")):
        return "it looks like a pickle or a zip archive, and Lowfold opens neither"
    return "it is not a safetensors file"
