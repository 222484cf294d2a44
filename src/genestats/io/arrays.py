"""NumPy archives, read without running the pickles that they may hold.

``np.savez`` pickles pandas labels, so many archives of genotypes and LD hold a pickle. NumPy either
refuses it or runs it; reading only its text needs the small unpickler here.
"""

import pickle
import zipfile
from typing import IO, Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array
from genestats.core.errors import FileFormatError
from genestats.io.text import existing_file


@public
def read_arrays(path: PathLike) -> dict[str, Array]:
    """Return an ``.npz`` file's arrays by name. Byte strings and pickled labels become text.

    Returns
    -------
    dict
        The arrays, by their names in the archive.
    """
    path = existing_file(path)
    if not zipfile.is_zipfile(path):
        raise FileFormatError(f"{path} is not an .npz archive, or is truncated: save it again.")
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            return {name.removesuffix(".npy"): _read_member(archive.open(name)) for name in names}
    except Exception as error:  # zip, NumPy's header parser and pickle each have their own
        raise FileFormatError(f"Cannot read {path}: {error}. Save it again.") from None


def _read_member(handle: IO[bytes]) -> Array:
    npy: Any = np.lib.format
    old = npy.read_magic(handle) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(handle)
    if dtype.hasobject:
        items = _LabelUnpickler(handle).load().state[-1]
        if not all(isinstance(item, str | int | float) for item in items):
            raise ValueError("an array holds objects that are neither text nor numbers")
        return np.array(items).reshape(shape)
    handle.seek(0)
    array = npy.read_array(handle, allow_pickle=False)
    return array.astype(str) if array.dtype.kind == "S" else array


class _Inert:
    """Stands in for NumPy's classes while unpickling, and only keeps what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _LabelUnpickler(pickle.Unpickler):
    """Reads the object arrays that pandas labels are saved as, and can import nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Inert
        raise ValueError(f"it holds a pickled {module}.{name}, not plain labels or numbers")
