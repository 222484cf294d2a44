"""Map a QTL in inbred lines from several founders, and name the founder that raises the trait."""

from dataclasses import replace

from genestats import qtl
from genestats.core import EstimationError, counted, listing, notice
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.founder_qtl.inputs import read_inputs
from genestats.solvers.case_studies.founder_qtl.look_alike import simulate
from genestats.solvers.study import Study

_WEAK = "The peak is below the genome-wide threshold, so its position and founder are uncertain."


def solve(
    study: Study, *, chromosome: str = "1", error_rate: float = 0.01, switch_rate: float = 0.04
) -> Conclusion:
    """Repair the markers, infer ancestry, scan with batch, and compare founders at the peak."""
    cross, trait, batch = read_inputs(study, switch_rate)

    flipped = qtl.find_flipped_markers(cross, error_rate=error_rate)
    recoded = flipped.markers if study.repairs("recode") else []
    cross = qtl.flip_markers(cross, recoded)
    summary = (
        f"Each marker was predicted from all the others: {len(flipped.markers)} of "
        f"{len(cross.markers)} fit the opposite alleles better, and {len(recoded)} were recoded."
    )
    study.decide("Marker coding", summary, flipped, cross, plot=flipped.plot)

    probs = qtl.founder_probs(cross, error_rate=error_rate)
    errors, paths = qtl.estimate_error_rate(cross), qtl.viterbi(cross, error_rate=error_rate)
    if misfit := errors.findings.get("high_error_rate"):
        raise EstimationError(misfit.message)
    summary = (
        f"A biallelic marker cannot name one of {len(probs.founders)} founders, so a hidden Markov "
        f"model gave each line's ancestry. It assumed a call error of {error_rate:g}; the data "
        f"give {errors.estimate:.3f}."
    )
    study.decide(
        "Founder ancestry",
        summary,
        errors,
        qtl.find_mismatched_lines(cross, error_rate=error_rate),
        qtl.find_duplicate_lines(cross, error_rate=error_rate),
        qtl.find_map_breaks(paths),
        plot=lambda ax: paths.plot(ax, chrom=chromosome),
    )

    mixed = len(probs.chromosomes) > 1 and not study.alternative
    kinship = qtl.kinship(probs, loco=True) if mixed else None
    covariates = batch if study.repairs("batch") else None
    chance = qtl.permute(probs, trait, covariates=covariates, kinship=kinship, rng=study.rng)
    threshold = chance.threshold(0.05)
    scans = qtl.find_confounded_peaks(probs, trait, batch, kinship=kinship, threshold=threshold)
    summary = (
        f"Batch {'is not' if covariates is None else 'is'} a covariate. Adjusting for it removes "
        f"{counted(scans.peaks['confounded'].sum(), 'peak')} of the {len(scans.peaks)} above the "
        f"5% genome-wide threshold, LOD {threshold.iloc[0]:.1f}."
    )
    study.decide("Batch", summary, scans, table=scans.peaks, plot=scans.plot)

    peak = qtl.locate_peak(scans.unadjusted if covariates is None else scans.adjusted, chromosome)
    position = replace(peak, estimate=peak.posterior_mean) if study.alternative else peak
    lower, upper = peak.conf_int()
    summary = (
        f"The LOD on chromosome {peak.chrom} peaks at {peak.lod:.1f}, at {peak.marker_id} "
        f"({peak.estimate:.1f} cM; 95% interval {lower:.1f} to {upper:.1f}). Its genome-wide "
        f"p-value by permutation is {chance.pvalue(peak.lod):.2g}."
    )
    weak = [notice("weak_peak", _WEAK, doubtful=True)] if peak.lod <= threshold.iloc[0] else []
    study.decide("Position", summary, weak, plot=position.plot)

    effects = qtl.founder_effects(
        probs, trait, peak.marker_id, covariates=covariates, kinship=kinship
    )
    # Without one whole carrier, a coefficient is an extrapolation.
    ranked = effects.estimate[effects.carriers >= 1].dropna().sort_values(ascending=False)
    if len(ranked) < 2:
        raise EstimationError(f"The markers do not tell the founders apart at {peak.marker_id}.")
    high = ranked.index[0]
    summary = (
        f"{high}, carried by about {effects.carriers[high]:.0f} lines, has the largest effect, "
        f"{ranked.iloc[0] - ranked.iloc[1]:.2f} above {ranked.index[1]}. Effects are not shrunken, "
        "since that would count against a rare founder."
    )
    if effects.outliers:
        others = qtl.scan(
            probs,
            trait.mask(trait.index.isin(effects.outliers)),
            covariates=covariates,
            kinship=kinship,
        )
        summary += (
            f" Every line is kept; without {listing(effects.outliers)} the peak is at "
            f"{qtl.locate_peak(others, chromosome).estimate:.1f} cM."
        )
    table = effects.to_frame().assign(carriers=effects.carriers).sort_index()
    study.decide("High founder", summary, effects, table=table, plot=effects.plot)
    answer = {"high_founder": high, "qtl_pos_cM": position.estimate}
    return Conclusion(answer, {"qtl_pos_cM": position})


CASE = Case(
    name="founder-qtl",
    question="Where on the chromosome is the QTL, and which founder's allele raises the trait?",
    method=(
        "Founder probabilities from a hidden Markov model are scanned at the markers by a mixed "
        "model, with batch as a covariate and kinship from the other chromosomes. The answer is "
        "the marker with the highest LOD, and the founder with the largest unshrunken effect there."
    ),
    solve=solve,
    repairs={"recode": "Recode flipped markers", "batch": "Adjust for batch"},
    alternative="Haley-Knott regression, with the posterior mean of the position",
    simulate=simulate,
)
