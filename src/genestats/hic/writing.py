"""Maps and their weights, as cooler files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike, atomic_path
from genestats.core.extras import require
from genestats.hic.balancing import resolve_weights
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import add_maps


@public
def write_cooler(contacts: Contacts, path: PathLike, *, weights: Any = None) -> Path:
    """Write the sum of the replicates as a .cool, with any `weights` as its "weight" column.

    `weights` takes the forms of `expected_cis`. It needs the ``hic`` extra.

    Returns
    -------
    Path
        The file.
    """
    check_contacts(contacts)
    cooler, pixels = require("cooler", "Writing a cooler"), add_maps(contacts._maps)
    bins = contacts.bins[["chrom", "start", "end"]].reset_index(drop=True)
    if weights is not None:
        bins = bins.assign(weight=resolve_weights(contacts, weights)[0])
    kind = np.int64 if pixels.fraction is None else np.float64
    tables = (
        pd.DataFrame({"bin1_id": b.row_ids(), "bin2_id": b.columns, "count": b.counts.astype(kind)})
        for b in pixels
    )
    with atomic_path(path) as scratch:
        cooler.create_cooler(str(scratch), bins, tables, dtypes={"count": kind}, ordered=True)
    return Path(path)
