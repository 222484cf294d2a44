"""What a design needs to know about each individual: its sex, and how it was bred."""

import numpy as np
import pandas as pd

from genestats.core.checks import as_counts, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.qtl.data import Cross
from genestats.qtl.hmm.designs import get_design

_IS_MALE = {"m": True, "male": True, "f": False, "female": False}
_MAX_GENERATION = 1_000
_NEEDS = {
    "direction": "the direction of the cross, 0 or 1",
    "funnel": "the order of the founders in the breeding funnel, numbered from 1",
    "generation": f"the generation of outbreeding, from 1 to {_MAX_GENERATION:,}",
    "ail": "the generation (2 for an F2), and for the X the direction: 0, 1, or 2 if both",
    "frequencies": "the generations of intermating, then each founder's relative frequency",
}


def males(
    sex: pd.DataFrame | None, ids: pd.Index, needed: bool, findings: list[Finding]
) -> pd.Series:
    """Return who is male. Where sex does not matter, an unknown one counts as female."""
    if sex is None:
        if needed:
            message = "No sex was given, so the X chromosome is read as if all were female."
            findings.append(notice("sex_assumed", message, "inferred", doubtful=True))
        return pd.Series(False, ids, name="is_male")
    if sex.shape[1] != 1:
        raise InputError(f"sex must be one column, not {listing(sex.columns) or 'none'}.")
    known = pd.Series([_IS_MALE.get(str(cell).lower()) for cell in sex.iloc[:, 0]], ids, object)
    if needed:
        reject(known.isna(), sex.iloc[:, 0], "sex", "the X needs f, m, female or male for everyone")
    return known.eq(True).rename("is_male")


def cross_info(
    info: pd.DataFrame | None, ids: pd.Index, design: str, on_x: bool, findings: list[Finding]
) -> pd.DataFrame:
    """Return the checked cross information, with no columns where the design does not use it."""
    plan = get_design(design)
    kind, k = plan.info, plan.n_founders or 0
    for_x_only = kind in ("direction", "funnel") and plan.x is not None
    if kind is None or (for_x_only and not on_x):
        return pd.DataFrame(np.empty((len(ids), 0), np.int64), ids)
    rule = f"the design '{design}' needs, for each individual, {_NEEDS[kind]}"
    if info is None:
        if kind != "direction":
            raise InputError(f"There is no cross_info: {rule}.")
        message = "No direction of the cross was given, so the X chromosome is read as from A x B."
        findings.append(notice("direction_assumed", message, "inferred", doubtful=True))
        info = pd.DataFrame({"direction": 0}, ids)
    if kind == "ail" and info.shape[1] == 1 and not on_x:
        info = info.assign(direction=2)
    if info.shape[1] != {"ail": 2, "funnel": k, "frequencies": k + 1}.get(kind, 1):
        raise InputError(f"cross_info has {counted(info.shape[1], 'column')}: {rule}.")
    numbers = info.apply(pd.to_numeric, errors="coerce").astype(float)
    reject(~((numbers % 1 == 0) & (numbers >= 0) & (numbers < 1e9)), info, "cross_info", rule)
    values = as_counts(numbers, "cross_info").astype(np.int64)
    first = values[:, 0]
    if kind == "direction":
        wrong = first > 1
    elif kind == "funnel":
        wrong = (np.sort(values) != np.arange(1, k + 1)).any(axis=1)
    else:
        wrong = (first < plan.first_generation) | (first > _MAX_GENERATION)
        wrong |= (kind == "ail") & (values[:, -1] > 2)
        wrong |= (kind == "frequencies") & ~values[:, 1:].any(axis=1)
    if wrong.any():
        row = wrong.argmax()
        raise InputError(f"cross_info has {values[row].tolist()} for '{ids[row]}': {rule}.")
    return pd.DataFrame(values, ids, info.columns)


def impossible_calls(cross: Cross) -> list[Finding]:
    """Report calls that the design cannot produce, which the model treats as missing."""
    if get_design(cross.design).inbred:
        return []
    calls, male = cross.genotypes.to_numpy(), cross.is_male.to_numpy()
    on_x = (cross.markers["chrom"] == cross.x_chrom).to_numpy()
    never = np.full(len(male), 2 if cross.design == "bc" else 9)
    if cross.design == "f2" and on_x.any():
        never = 2 - 2 * cross.cross_info.to_numpy()[:, 0]
    checks = [(calls[:, on_x], np.where(male, 1, never), "on the X", "sex and cross direction")]
    if cross.design == "bc":
        checks.append((calls[:, ~on_x], never, "on autosomes", "codes: a backcross has AA and AB"))
    findings = []
    for block, ruled_out, where, remedy in checks:
        counts = (block == ruled_out[:, None]).sum(axis=1)
        if counts.any():
            often = cross.ids[(counts >= 3) & (counts > 0.15 * (block >= 0).sum(axis=1))]
            message = f"Ignored {counted(counts.sum(), 'call')} {where} that the design rules out."
            if len(often):
                message += f" They are common in {listing(often)}: check the {remedy}."
            findings.append(
                notice("impossible_calls", message, "masked", doubtful=len(often) > 0, ids=often)
            )
    return findings
