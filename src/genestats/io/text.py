"""From a file to its text: xopen decompresses it, and charset_normalizer finds its encoding."""

import contextlib
import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer
from xopen import xopen

from genestats.core.atomic import PathLike, note_input
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, notice

BLOCK_BYTES = 1 << 23
_HEAD_BYTES = 1 << 20
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)
# In order of preference. Left to rank them itself, charset_normalizer takes a UTF-8 table with a
# single accent for Windows-1252 about one time in eight.
_ENCODINGS = ("utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be")
_MOST_NOISE = 2.5  # a table of symbols scores up to 1; UTF-16 taken for one byte a letter, 4


def existing_file(path: PathLike) -> Path:
    """Return the path if it is a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file or a DataFrame, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder: give the file inside it.")
    if not path.exists():
        raise FileFormatError(f"{path} does not exist: check the name and the working folder.")
    note_input(path)
    return path


class _Reader(io.RawIOBase):
    """Turns the errors of each decompressor into ours."""

    def __init__(self, handle: Any, path: Path) -> None:
        self._handle, self._path = handle, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._handle.readinto(buffer)
        except Exception as error:
            raise _damaged(self._path, error) from None


@contextlib.contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file's content, decompressed. A zip archive of one file stands for that file."""
    path = existing_file(path)
    with contextlib.ExitStack() as stack:
        try:
            # Opened by number, so that xopen goes by the content: browsers unpack a .gz and
            # leave its name.
            raw: Any = stack.enter_context(open(os.open(path, _READ_ONLY), "rb"))
        except OSError as error:
            raise FileFormatError(f"Cannot read {path}: {error.strerror}.") from None
        try:
            if len(members := zip_members(path)) == 1:
                raw = stack.enter_context(zipfile.ZipFile(raw).open(members[0]))
            handle = stack.enter_context(xopen(raw, "rb", threads=0))
        except Exception as error:
            raise _damaged(path, error) from None
        yield io.BufferedReader(_Reader(handle, path))


def zip_members(path: PathLike) -> list[str]:
    """Return the files in a zip archive, without a desktop's hidden ones; none for other files."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    return [n for n in names if not n.endswith("/") and not Path(n).name.startswith(".")]


def starts_with(path: PathLike, signature: bytes) -> bool:
    """Say whether a file's content begins with the signature of a format."""
    with open_bytes(path) as handle:
        return handle.read(len(signature)) == signature


def is_zip(path: PathLike) -> bool:
    """Say whether a file is a zip archive of several files, as a workbook is."""
    return starts_with(path, b"PK\x03\x04")


def find_encoding(data: bytes, source: object) -> str:
    """Return the first of UTF-8, UTF-16 and Windows-1252 in which whole lines make sense."""
    sample = data[: len(data) // 2 * 2] if data.endswith(b"\n") else data
    for encoding in _ENCODINGS:
        if charset_normalizer.from_bytes(
            sample,
            cp_isolation=[encoding],
            threshold=_MOST_NOISE,
            preemptive_behaviour=False,
            enable_fallback=False,
        ):
            return encoding
    raise FileFormatError(
        f"{source} is not a text file in UTF-8, UTF-16 or Windows-1252: save it as UTF-8, or "
        "pass encoding= to read_table."
    )


def file_encoding(path: PathLike) -> str:
    """Return a file's encoding, from its first lines that are not plain ASCII."""
    with open_bytes(path) as handle:
        while block := handle.read(_HEAD_BYTES) + handle.readline():
            if not block.isascii() or b"\0" in block:
                return find_encoding(block, path)
    return "utf_8"


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    """Return bytes as text, with newlines for line ends."""
    encoding = encoding or find_encoding(data, source)
    return _checked(io.TextIOWrapper(io.BytesIO(data), encoding, "replace").read(), source)


def encoding_findings(source: str, encoding: str) -> list[Finding]:
    """Report an encoding other than Unicode."""
    message = f"{source} is not UTF-8; read it as {encoding}."
    unicode = encoding.lower().startswith("utf")
    return [] if unicode else [notice("encoding", message, "converted")]


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Read a whole text file."""
    with open_bytes(path) as handle:
        return decode(handle.read(), path, encoding)


def first_lines(path: PathLike) -> str:
    """Return the start of a text file, in whole lines, to tell its format by."""
    with open_bytes(path) as handle:
        return decode(handle.read(_HEAD_BYTES) + handle.readline(), path)


@contextlib.contextmanager
def open_text(path: PathLike, encoding: str | None = None) -> Iterator[IO[str]]:
    """Open a text file for streaming."""
    encoding = encoding or file_encoding(path)
    with open_bytes(path) as handle:
        marked = "utf-8-sig" if encoding == "utf_8" else encoding
        yield io.TextIOWrapper(handle, marked, "replace")


def text_blocks(path: PathLike, encoding: str) -> Iterator[str]:
    """Yield a file's text in blocks of whole lines, which do not end inside quotes."""
    with open_text(path, encoding) as handle:
        while block := handle.read(BLOCK_BYTES) + handle.readline():
            lines, quotes = [block], block.count('"') if '"' in block else 0
            while quotes % 2 and len(lines) < 10_000 and (line := handle.readline()):
                lines.append(line)
                quotes += line.count('"')
            yield _checked("".join(lines), path)


def _checked(text: str, source: object) -> str:
    text = text.rstrip("\0\x1a").lstrip("\ufeff")
    if "\0" in text:
        raise FileFormatError(f"{source} is not a text file: save it as CSV or TSV.")
    return text


def _damaged(path: Path, cause: object) -> FileFormatError:
    return FileFormatError(f"{path} is truncated or damaged ({cause}): download or save it again.")
