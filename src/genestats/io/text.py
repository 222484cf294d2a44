"""Opening text files, whatever their compression, encoding and line ends."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from genestats.core.atomic import PathLike
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, notice

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_PROBE_BYTES = 1 << 16


def existing_file(path: PathLike) -> Path:
    """Return the path if it is a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file or a DataFrame, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder: give the file inside it.")
    if not path.exists():
        raise FileFormatError(f"{path} does not exist: check the name and the working folder.")
    return path


@contextlib.contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file, decompressing by its content, not its name."""
    path = existing_file(path)
    try:
        with path.open("rb") as raw:
            start = raw.peek(8)
            opener = next((o for magic, o in _OPENERS.items() if start.startswith(magic)), None)
            yield opener(raw) if opener else raw
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise FileFormatError(
            f"{path} is truncated or damaged ({error}): download or save it again."
        ) from None
    except OSError as error:
        raise FileFormatError(f"Cannot read {path}: {error.strerror or error}.") from None


def is_zip(path: PathLike) -> bool:
    """Say whether a file is a zip archive, as a workbook is."""
    with open_bytes(path) as handle:
        return handle.read(2) == b"PK"


def decode(data: bytes, source: object) -> tuple[str, str]:
    """Return the text, with newlines for line ends, and the name of its encoding."""
    encoding = _wide_encoding(data) or "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        encoding = "cp1252"
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            text, encoding = data.decode("latin-1"), "latin-1"
    text = text.rstrip("\0\x1a")
    if "\0" in text:
        raise FileFormatError(f"{source} is not a text file: save it as CSV or TSV.")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff"), encoding.removesuffix("-sig")


def encoding_findings(source: str, encoding: str) -> list[Finding]:
    """Report an encoding other than Unicode."""
    message = f"{source} is not UTF-8; read it as {encoding}."
    return [] if encoding.startswith("utf") else [notice("encoding", message, "converted")]


def read_text(path: PathLike) -> str:
    """Read a whole text file."""
    with open_bytes(path) as handle:
        return decode(handle.read(), path)[0]


@contextlib.contextmanager
def open_text(path: PathLike) -> Iterator[IO[str]]:
    """Open a text file for streaming. Its encoding is judged from its start."""
    with open_bytes(path) as handle:
        start = handle.read(_PROBE_BYTES)
        handle.seek(0)
        encoding = _wide_encoding(start) or "utf-8-sig"
        try:
            codecs.getincrementaldecoder(encoding)().decode(start)
        except UnicodeError:
            encoding = "cp1252"
        yield io.TextIOWrapper(handle, encoding=encoding, errors="replace")


def _wide_encoding(data: bytes) -> str | None:
    if data[:2] in _MARKS:
        return _MARKS[data[:2]]
    for encoding, half in (("utf-16-le", data[1:16:2]), ("utf-16-be", data[0:16:2])):
        if len(half) == 8 and not any(half):
            return encoding
    return None
