"""NumPy archives, read without running the pickles that they may hold."""

import zipfile
import zlib
from tokenize import TokenError

import numpy as np

from genestats.core.atomic import PathLike
from genestats.core.checks import Array
from genestats.core.errors import FileFormatError
from genestats.io.text import existing_file

_DAMAGE = (OSError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def read_arrays(path: PathLike) -> dict[str, Array]:
    """Return the arrays of an ``.npz`` file by name, with byte strings as text."""
    path = existing_file(path)
    if not zipfile.is_zipfile(path):
        raise FileFormatError(f"{path} is not an .npz archive, or is truncated: save it again.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
        return {name: a.astype(str) if a.dtype.kind == "S" else a for name, a in arrays.items()}
    except (ValueError, *_DAMAGE) as error:
        if "allow_pickle" in str(error):
            raise FileFormatError(
                f"{path} holds pickled objects, which can run code when loaded. "
                "Save its labels as np.asarray(labels, dtype=str)."
            ) from None
        raise FileFormatError(f"{path} is damaged ({error}): save it again.") from None
