"""Output files that appear whole or not at all."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from genestats.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_inputs: list[set[Path]] = []


@contextlib.contextmanager
def protecting_inputs() -> Iterator[None]:
    """Refuse, within the block, to write any file that was read within it."""
    _inputs.append(set())
    try:
        yield
    finally:
        _inputs.pop()


def note_input(path: Path) -> None:
    """Record that a file is being read, for `protecting_inputs`."""
    if _inputs:
        _inputs[-1].add(path.absolute())


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffixes, and move it to `path` on success."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
    if _inputs and target.exists() and any(map(target.samefile, filter(Path.exists, _inputs[-1]))):
        raise InputError(f"Cannot write {path}: it is an input of this command. Give another name.")
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {path}: {reason}. Choose another place.") from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
