"""LDSC's files: LD scores, and munged summary statistics."""

from pathlib import Path
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import as_floats, check_columns
from genestats.core.errors import FileFormatError, InputError
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import as_sumstats
from genestats.gwas.data import LDScores
from genestats.io import read_table
from genestats.io.text import existing_file, first_lines


@public
def read_ld_scores(prefix: PathLike) -> LDScores:
    """Read PREFIX.l2.ldscore(.gz) and PREFIX.l2.M_5_50, or such files for chromosomes 1 to 22.

    Returns
    -------
    LDScores
        Without the overlap of categories, which these files do not hold.
    """
    stem = str(prefix).removesuffix(".gz").removesuffix(".l2.ldscore")
    stem = f"{stem}/" if Path(stem).is_dir() else stem
    parts, counts = [], []
    for name in [stem, *(f"{stem}{chrom}" for chrom in range(1, 23))]:
        paths = [p for end in ("", ".gz") if (p := Path(f"{name}.l2.ldscore{end}")).exists()]
        if not paths:
            continue
        frame = read_table(paths[0]).frame
        check_columns(frame, ["SNP"], paths[0].name)
        parts.append(frame.set_index("SNP").filter(regex="L2$"))
        counts.append(read_table(f"{name}.l2.M_5_50", header=False).frame.to_numpy().ravel())
        if len(counts[-1]) != parts[-1].shape[1]:
            raise FileFormatError(f"{name}.l2.M_5_50 does not have a count for each L2 column.")
        if name == stem:
            break
    if not parts:
        raise InputError(f"There is no {stem}.l2.ldscore, nor {stem}1.l2.ldscore and so on.")
    scores = pd.concat(parts).rename_axis("variant_id")
    names = [name.removesuffix("L2") or "all" for name in scores]
    return LDScores(
        scores=pd.DataFrame(as_floats(scores, "The LD scores"), scores.index, names),
        n_variants=pd.Series(as_floats(counts, "The counts").sum(axis=0), names),
    )


def as_statistics(source: Any, name: str) -> SummaryStats:
    """Take summary statistics, or LDSC's ``.sumstats`` file, whose Z is for A1."""
    if isinstance(source, str | Path):
        header = first_lines(existing_file(source)).partition("\n")[0].split()
        if set(header) - {"FRQ"} == {"SNP", "A1", "A2", "N", "Z"}:
            frame = read_table(source, short_rows="pad").frame.dropna(subset=["Z", "N"])
            names = {"SNP": "variant_id", "A1": "effect_allele", "A2": "other_allele", "N": "n"}
            se = frame["N"] ** -0.5
            return SummaryStats(
                table=frame.rename(columns=names).assign(beta=frame["Z"] * se, se=se)
            )
    return as_sumstats(source, name)
