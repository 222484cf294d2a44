"""The general checks and repairs that every study gets, whatever its solver."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatch

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import counted, listing
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, Findings, notice, quietly, repeated
from genestats.io import Role
from genestats.solvers.folder import Folder
from genestats.solvers.solution import Decision
from genestats.stats import Check, check_study
from genestats.stats.checks.values import missing_codes

GENERAL_REPAIRS = {"missing_codes": "Read codes such as -9 and -999 as missing"}


def blank_codes(
    frame: pd.DataFrame, roles: Collection[Role], source: str
) -> tuple[pd.DataFrame, list[Finding]]:
    """Blank the missing-value codes of the numbers that may be missing."""
    findings = []
    for role in roles:
        optional = role.kind == "number" and role.missing and role.name in frame
        if optional and (codes := missing_codes(frame[role.name].dropna().to_numpy(float))):
            coded = frame[role.name].isin(codes)
            frame = frame.assign(**{role.name: frame[role.name].mask(coded)})
            message = (
                f"{source}: read {listing(codes)} in '{role.name}' as missing, in "
                f"{counted(int(coded.sum()), 'row')}. If it is a value, skip 'missing_codes'."
            )
            findings.append(notice("codes_blanked", message, "masked", doubtful=True))
    return frame, findings


def checked(tables: Mapping[str, pd.DataFrame], handled: Collection[str]) -> Decision:
    """Run the general detectors. What the solver itself deals with is noted without a warning."""
    with quietly():
        check = check_study(tables)

    def is_handled(finding: Finding) -> bool:
        name = f"{finding.code} {finding.evidence['file']}.{finding.evidence['column']}"
        return any(fnmatch(name.lower(), pattern.lower()) for pattern in handled)

    findings = repeated(replace(f, doubtful=not is_handled(f)) for f in check.findings)
    n = sum(finding.doubtful for finding in findings)
    summary = f"General checks of {counted(len(tables), 'table')} raised {counted(n, 'doubt')}."
    rows = [what.split(": ", 1) for what in check.checked]
    table = (
        pd.DataFrame(rows, columns=["files", "checked for"])
        .groupby("files", sort=False)
        .agg("; ".join)
    )
    return Decision("General checks", summary, Findings(findings), table=table)


@public
def check_folder(folder: PathLike) -> Check:
    """Run `stats.check_study` on every table in a folder, or in its ``data_files``.

    Returns
    -------
    Check
        The alarms, and what was checked.
    """
    files = Folder(folder, {})
    paths = [path for path in files.files if path.suffix.lower() != ".npz"]
    if not paths:
        raise FileFormatError(f"{files.path} holds no table, such as a .tsv, .csv or .xlsx file.")
    return check_study({files.stem(path): files.read(path).frame for path in paths})
