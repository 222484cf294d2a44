"""A CRISPRi hit beside a coding gene: the transcript's effect against the neighbour's."""

from genestats import screens
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.crispri_locus.inputs import read_inputs
from genestats.solvers.case_studies.crispri_locus.look_alike import simulate
from genestats.solvers.study import Study


def solve(
    study: Study,
    *,
    lncrna: str = "LINC473",
    neighbour: str = "KIN1",
    advance_below: float = -0.08,
    neighbour_above: float = -0.25,
) -> Conclusion:
    """Estimate the growth effects of the lncRNA's dominant transcript and of its neighbour."""
    guides, course, expression, retests, casrx = read_inputs(study, lncrna, neighbour)
    is_control = guides["is_control"]
    controls = guides.index[is_control] if is_control.any() else None
    fold_changes = screens.guide_growth(course, controls=controls)
    growth = fold_changes.estimate
    study.decide(
        "Fold changes",
        f"Averaged the log2 fold changes of {len(growth)} guides over {course.end.shape[1]} "
        f"replicates, each centred on {is_control.sum() or 'all guides, for lack of'} "
        "non-targeting guides.",
        fold_changes,
        plot=fold_changes.plot,
    )

    knockdown = 1 - expression["lncrna_expression"], 1 - expression["neighbour_expression"]
    gc, distance = guides["gc"], guides["distance_bp"].mask(is_control)
    swaps = screens.find_swapped_guides(growth, *knockdown, gc=gc, distance_bp=distance)
    dropped = swaps.swapped if study.repairs("swaps") else swaps.swapped[:0]
    study.decide(
        "Swapped guides",
        f"{len(swaps.swapped)} guides grow unlike their measured knockdown; "
        f"dropped {len(dropped)}.",
        swaps,
        plot=swaps.plot,
    )

    screen = screens.decompose_growth(
        growth.drop(dropped),
        *knockdown,
        gc=gc if study.repairs("gc") else None,
        distance_bp=distance if study.repairs("core") else None,
    )
    mediated = screen.term("neighbour")
    study.decide(
        "The neighbour's effect",
        f"Regressed the growth of {screen.n} guides on their knockdown of both genes"
        + (screen.gc_knot is not None) * ", on GC excess"
        + (screen.core_bp is not None) * ", on lying in the promoter core"
        + f". Full repression of {neighbour} changes growth by {mediated.estimate:.3f}.",
        screen,
        table=screen.to_frame(),
        plot=lambda ax: screen.plot_term("neighbour", ax),
    )

    # A flagged guide still links a plate to the screen if its retest bears out the screen's value.
    again = retests["growth"].groupby(level=0).mean().reindex(dropped)
    refuted = (again - growth[dropped]).abs() > (again - swaps.expected[dropped]).abs()
    offsets = screens.plate_offsets(
        retests["growth"], retests["plate"], growth.drop(dropped[refuted])
    )
    bridged = study.repairs("plates")
    study.decide(
        "Plate offsets",
        f"{offsets.n.sum()} retests of screen guides put {len(offsets.n)} plates on the screen's "
        f"scale. Their offsets were {'subtracted' if bridged else 'not subtracted'}.",
        offsets,
        table=offsets.to_frame(),
        plot=offsets.plot,
    )

    isoforms = screens.isoform_effects(
        casrx["growth"],
        casrx["overlap"],
        casrx["efficiency"],
        plates=casrx["plate"] if bridged else None,
        offsets=offsets if bridged else None,
        method="gls" if study.alternative else "ols",
    )
    specific = isoforms.term("transcript")
    advance = specific.estimate <= advance_below and mediated.estimate > neighbour_above
    study.decide(
        "The transcript's effect",
        f"In {isoforms.n} CasRx guides, which leave the DNA alone, full knockdown of the dominant "
        f"{lncrna} transcript changes growth by {specific.estimate:.3f}, and of its other isoforms "
        f"by {isoforms.estimate['other_isoforms']:.3f}. The target "
        f"{'advances' if advance else 'does not advance'}: that takes {advance_below} or less "
        f"from the transcript, and more than {neighbour_above} from {neighbour}.",
        isoforms,
        table=isoforms.to_frame(),
        plot=isoforms.plot_guides,
    )
    estimates = {"lncrna_specific_lfc": specific, "neighbor_mediated_lfc": mediated}
    answer = {key: part.estimate for key, part in estimates.items()}
    return Conclusion(answer | {"advance_target": int(advance)}, estimates)


CASE = Case(
    name="crispri-locus",
    question=(
        "How much does growth change at full knockdown of a lncRNA's dominant transcript, apart "
        "from its locus, and at full repression of its neighbouring gene?"
    ),
    method=(
        "Least squares of screen fold changes on the measured knockdown of both genes, GC excess "
        "and a promoter core, without swapped guides; then least squares of plate-corrected CasRx "
        "growth on the knockdown of the dominant and of the other isoforms."
    ),
    solve=solve,
    repairs={
        "swaps": "Drop swapped guides",
        "gc": "Adjust for GC toxicity",
        "core": "Adjust for the promoter core's locus effect",
        "plates": "Subtract plate offsets",
    },
    alternative="Generalised least squares for CasRx, weighting by the plates' shared error",
    simulate=simulate,
)
