"""The built-in cases, by short name and released id. Each loads on first use."""

from importlib import import_module

from genestats.core.arguments import public
from genestats.core.checks import listing
from genestats.core.errors import InputError
from genestats.solvers.case import Case

RELEASED_IDS = {
    "ambient-eqtl": "statgen_scrna_ambient_state_eqtl",
    "cis-mvmr": "statgen_cis_mvmr_winnerscurse_scaling_ldaware",
    "founder-qtl": "multiparent_qtl_hmm_lmm",
    "wf-selection": "wf_selection",
    "hic-loop": "hic_sv_masked_loop_strength",
    "carrier-risk": "carrier_cnv_pseudogene_residual_risk",
    "tumor-board": "txr1_mtb_causal_sv",
    "nested-inversion": "structural_inversion_subhap_expression_risk",
    "admixture-pulse": "popgen_recent_pulse_sexbias",
    "crispri-locus": "crispri_casrx_transcript_vs_locus",
}


@public
def cases() -> dict[str, str]:
    """Return the released id of each built-in case, by short name.

    Returns
    -------
    dict
        The ids, by short name.
    """
    return dict(RELEASED_IDS)


@public
def get_case(case: str | Case) -> Case:
    """Return the case with this short name or released id.

    Returns
    -------
    Case
        The case, with its solver and repairs.
    """
    if isinstance(case, Case):
        return case
    for name, released_id in RELEASED_IDS.items():
        if str(case).lower().replace("_", "-") in (name, released_id.replace("_", "-")):
            return import_module(
                f"genestats.solvers.case_studies.{name.replace('-', '_')}.solver"
            ).CASE
    raise InputError(f"There is no case '{case}'; the cases are {listing(RELEASED_IDS, 20)}.")
