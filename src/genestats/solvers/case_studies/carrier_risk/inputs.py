"""The files of the carrier-risk case."""

import pandas as pd

from genestats import carrier
from genestats.core import InputError, listing
from genestats.io import Role, roles_of
from genestats.solvers.study import Study

ANCESTRY = Role("ancestry", "text", ["partner_ancestry", "population", "pop", "ethnicity"])
CONTROLS = (
    ANCESTRY,
    Role("reference", "text", ["reference_category", "truth", "true_class", "known_class"]),
    Role("lot", "text", ["source_batch", "batch", "reagent_lot"], required=False),
)
COLLECTION = Role("collection", "text", ["cohort"], required=False)
CELLS = (
    ANCESTRY,
    Role("tier", "text", ["family_history_tier", "family_history"], required=False),
    Role("site", "text", ["intake_site", "centre", "center", "clinic"], required=False),
    Role("wave", "text", ["collection_wave", "period", "round"], required=False),
)
STATUS = Role("status", "text", ["testing_status", "tested"], required=False, missing=True)
TESTED = "completed?|tested|done|resulted|yes|true|1"


def read_evidence(study: Study) -> carrier.Evidence:
    """Return the assay's measurements."""
    roles = roles_of(carrier.read_evidence)
    of_targets = [roles["target_id"], roles.pop("carrier_class"), roles.pop("kind")]
    targets, chosen = study.read(
        "target_metadata", lambda table, columns: (table, columns), of_targets
    )
    study.expect(
        "assay_observations",
        [roles["phase_set"], roles["segmental_dup_score"]],
        phase_set="founder haplotypes cannot be recognised",
        segmental_dup_score="signals from the pseudogene count as deletions",
    )
    return study.read(
        "assay_observations",
        lambda table, columns: carrier.read_evidence(table, targets, columns=chosen | columns),
        roles.values(),
    )


def read_controls(study: Study, calls: carrier.Calls, ancestries: list[str]) -> pd.DataFrame:
    """Return each control's ancestry, lot, reference and call."""
    return _roster(study, calls, ancestries, "calibration_controls", *CONTROLS)


def read_cohort(
    study: Study, calls: carrier.Calls, ancestries: list[str]
) -> dict[str, pd.DataFrame]:
    """Return the screened adults of each ancestry, with their calls."""
    cohort = _roster(study, calls, ancestries, "cohort_roster", ANCESTRY, COLLECTION)
    if "collection" in cohort and (screen := cohort["collection"].str.contains("(?i)screen")).any():
        cohort = cohort[screen]
    if absent := [name for name in ancestries if name not in set(cohort["ancestry"])]:
        present = listing(sorted(cohort["ancestry"].unique()))
        raise InputError(f"cohort_roster has nobody of ancestry {listing(absent)}, only {present}.")
    return {name: cohort[cohort["ancestry"] == name] for name in ancestries}


def read_partners(
    study: Study, calls: carrier.Calls, ancestries: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return every partner, with a call if tested, and the columns that define their cells."""
    partners = _roster(study, calls, ancestries, "partner_roster", *CELLS, STATUS)
    unweighted = {role.name: "tested partners are not weighted by it" for role in CELLS[1:]}
    study.expect("partner_roster", CELLS, **unweighted)
    status = partners.get("status", pd.Series(dtype=object)).dropna().astype(str)
    if (done := status.str.fullmatch(TESTED, case=False)).any():
        partners["call"] = partners["call"][done.index[done]]
    return partners, [role.name for role in CELLS if role.name in partners]


def _roster(
    study: Study, calls: carrier.Calls, ancestries: list[str], stem: str, *roles: Role
) -> pd.DataFrame:
    """Read a list of people and add their calls. Its id column is the one that names samples."""
    samples = calls.samples

    def names_samples(column: pd.Series) -> bool:
        return column.is_unique and column.astype(str).isin(samples.index).any()

    people = study.table(stem, Role("sample_id", "id", content=names_samples, missing=True), *roles)
    for name in ancestries:  # "afr" and "African" are both AFR
        people.loc[people["ancestry"].str.upper().str.startswith(name.upper()), "ancestry"] = name
    people["call"] = people["sample_id"].map(samples["call"])
    if "lot" in samples:
        people["lot"] = people["sample_id"].map(samples["lot"])
    elif "lot" not in people:
        people["lot"] = "unknown"
    return people
