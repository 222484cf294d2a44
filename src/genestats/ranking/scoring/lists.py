"""Many lists against many screens, and paired comparisons of rankers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import (
    as_floats,
    check_choice,
    check_integer,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes, forest
from genestats.core.results import Estimate, Result
from genestats.genetics.symbols import GeneAliases
from genestats.ranking.data import ONLY_RANKER, Predictions, Relevance
from genestats.ranking.scoring.metrics import DEFINITIONS
from genestats.ranking.scoring.screen import Lists, Screen, clean
from genestats.stats.resampling import jackknife_covariance

METRICS = ("adjusted_ndcg", "ndcg", "precision", "directional_fdr", "recall", "reciprocal_rank")
_FEW_GROUPS = 10


class RankerComparison(Estimate[float]):
    """The mean of one ranker's score less another's, over the screens that both have.

    Attributes
    ----------
    n
        Screens compared.
    wins, losses
        Screens on which the first ranker scored higher, and lower.
    """

    n: int
    wins: int
    losses: int


class ListScores(Result):
    """The metrics of each list.

    Attributes
    ----------
    table
        By screen and ranker: ``adjusted_ndcg``, ``ndcg``, ``precision``, ``directional_fdr``,
        ``recall``, ``reciprocal_rank`` (of the first hit among assayed genes, at any depth),
        ``n_listed``, ``n_assayed`` (among the first k) and ``status``: "ok", "no_hits" or
        "degenerate" for the screen, or "nothing_assayed" for the list.
    k, definition
        The cut, and the definition of precision and dFDR.
    """

    table: pd.DataFrame
    k: int
    definition: str

    def matrix(self, metric: str = "adjusted_ndcg") -> pd.DataFrame:
        """Return one metric, screens by rankers; NaN where a ranker gave no list."""
        return self.table[check_choice(metric, METRICS, "metric")].unstack("ranker")

    def summary(self, metric: str = "adjusted_ndcg", *, level: float = 0.95) -> pd.DataFrame:
        """Return each ranker's mean over its screens, highest first, with a t interval."""
        scores = self.matrix(metric)
        means = Estimate(estimate=scores.mean(), se=scores.sem(), df=scores.count() - 1)
        frame = means.to_frame(level).drop(columns="pvalue").assign(n=scores.count())
        return frame.sort_values("estimate", ascending=False, kind="stable")

    def compare(
        self, ranker: Any, baseline: Any, *, metric: str = "adjusted_ndcg", groups: Any = None
    ) -> RankerComparison:
        """Return `compare_rankers` of two rankers' scores."""
        scores = self.matrix(metric)
        pair = [
            scores[check_choice(name, scores.columns, "The ranker")] for name in (ranker, baseline)
        ]
        return compare_rankers(*pair, groups=groups)

    def plot(self, ax: Axes | None = None, *, metric: str = "adjusted_ndcg") -> Axes:
        """Draw each ranker's mean with its 95% interval."""
        return forest(self.summary(metric), ax, label=f"mean {metric} at k = {self.k}")

    def _describe(self) -> str:
        table = self.summary().to_string(float_format="{:.4f}".format, max_rows=20)
        return f"ListScores: {counted(len(self.table), 'list')}; AnDCG@{self.k}\n{table}"


@public
def score_lists(
    predictions: Any,
    relevance: Any,
    *,
    k: int = 100,
    definition: str = "package",
    aliases: GeneAliases | None = None,
) -> ListScores:
    """Score every list against its screen, preparing each screen once.

    Parameters
    ----------
    predictions
        ``{ranker: {screen: genes}}``, a frame of lists with screens as rows and rankers as
        columns, ``{screen: genes}`` for one ranker, or the result of `read_predictions`.
    relevance
        ``{screen: Series by gene}``, a frame with genes as rows and screens as columns (NaN where
        not assayed), or the result of `read_relevance`. Screens are matched as text.
    definition
        Of precision and dFDR; see `precision`.
    aliases
        From ``genetics.read_hgnc``. Both the lists and the screens are mapped to approved symbols.

    Returns
    -------
    ListScores
        Every metric of every list.

    References
    ----------
    Järvelin and Kekäläinen (2002). ACM Transactions on Information Systems 20, 422.

    Examples
    --------
    >>> relevance = {"s1": {"TP53": 1, "MYC": 0, "A1BG": 0}}
    >>> lists = {"good": {"s1": ["TP53"]}, "bad": {"s1": ["MYC"]}}
    >>> score_lists(lists, relevance, k=1).matrix().loc["s1"].to_dict()
    {'bad': 0.0, 'good': 1.0}
    """
    k = check_integer(k, "k")
    check_choice(definition, DEFINITIONS, "definition")
    findings = Findings(getattr(predictions, "findings", ())) + getattr(relevance, "findings", ())
    wanted, screens = _by_screen(predictions), _screens(relevance)
    if absent := [name for name in wanted if name not in screens]:
        if len(absent) == len(wanted):
            raise InputError(
                f"The lists are for the screens {listing(wanted)}, but relevance is given for "
                f"{listing(screens)}: use the same names."
            )
        message = f"Skipped {counted(len(absent), 'screen')} without relevance: {listing(absent)}."
        findings += [notice("screens_without_relevance", message, "dropped", n=len(absent))]
        wanted = {name: lists for name, lists in wanted.items() if name in screens}
    if aliases is not None:
        wanted, screens, mapped = _approved(wanted, screens, aliases)
        findings += mapped
    blocks = []
    for name, by_ranker in wanted.items():
        screen = Screen(screens[name], k, f"The relevance of screen '{name}'")
        lists = Lists(list(by_ranker.values()), screen)
        state = "degenerate" if screen.all_equal else "ok" if screen.n_hits else "no_hits"
        blocks.append(
            {
                "adjusted_ndcg": lists.adjusted_ndcg(),
                "ndcg": lists.ndcg(),
                "precision": lists.share(1, definition),
                "directional_fdr": lists.share(-1, definition),
                "recall": lists.recall(),
                "reciprocal_rank": lists.reciprocal_rank(),
                "n_listed": lists.n_listed,
                "n_assayed": lists.n_assayed,
                "status": np.where(
                    (lists.n_assayed > 0) | (state != "ok"), state, "nothing_assayed"
                ),
            }
        )
        findings += screen.findings
    labels = [(name, ranker) for name, by_ranker in wanted.items() for ranker in by_ranker]
    table = pd.DataFrame(
        {column: np.concatenate([block[column] for block in blocks]) for column in blocks[0]},
        index=pd.MultiIndex.from_tuples(labels, names=["screen", "ranker"]),
    )
    return ListScores(table=table, k=k, definition=definition, findings=findings + _notes(table, k))


@public
def compare_rankers(scores: Any, baseline: Any, *, groups: Any = None) -> RankerComparison:
    """Estimate how much higher one ranker scores than another, pairing them by screen.

    The interval is the paired t, which takes screens to be independent. Screens of one
    publication are not: pass a label for each as `groups`, and the error comes from leaving out
    one group at a time, with fewer degrees of freedom where groups are uneven (Kish's effective
    number). Series are matched by label, and a screen without both scores is dropped.

    Returns
    -------
    RankerComparison
        The mean difference, with its interval and the wins and losses.

    Examples
    --------
    >>> result = compare_rankers([0.3, 0.2, 0.5, 0.1], [0.2, 0.1, 0.3, 0.1])
    >>> round(result.estimate, 3), result.wins, result.losses
    (0.1, 3, 0)
    """
    pair = [
        _labelled(values, name) for values, name in ((scores, "scores"), (baseline, "baseline"))
    ]
    if not (isinstance(scores, pd.Series) and isinstance(baseline, pd.Series)):
        if len(pair[0]) != len(pair[1]):
            raise InputError(
                "scores and baseline need the same length, or labels to match them by."
            )
        pair[1].index = pair[0].index
    everything = pair[0] - pair[1]
    difference, findings = everything.dropna(), []
    if unpaired := len(everything) - len(difference):
        message = f"Left out {counted(unpaired, 'screen')} without a score from both rankers."
        findings.append(notice("unpaired_screens", message, "dropped", n=unpaired))
    codes = (
        np.arange(len(difference)) if groups is None else _group_codes(groups, pair[0], difference)
    )
    sums, sizes, n = np.bincount(codes, difference), np.bincount(codes), len(difference)
    if len(sizes) < 2:
        raise EstimationError(
            "A comparison needs two or more screens, or groups, with both scores."
        )
    if len(sizes) < _FEW_GROUPS:
        message = f"The interval rests on {len(sizes)} independent units, and is rough."
        findings.append(notice("few_screens", message, n=len(sizes)))
    without = (sums.sum() - sums) / (n - sizes)
    return RankerComparison(
        estimate=float(difference.mean()),
        se=float(np.sqrt(jackknife_covariance(without, centre=difference.mean()))),
        df=max(n**2 / float(sizes @ sizes) - 1, 1),
        method="paired t" if groups is None else "paired, jackknife over groups",
        scale="difference in score",
        n=n,
        wins=int((difference > 0).sum()),
        losses=int((difference < 0).sum()),
        findings=Findings(findings),
    )


def _labelled(values: Any, name: str) -> pd.Series:
    index = (
        check_unique(values.index, f"The screens of {name}")
        if isinstance(values, pd.Series)
        else None
    )
    return pd.Series(as_floats(values, name, ndim=1, allow_nan=True), index)


def _group_codes(groups: Any, scores: pd.Series, difference: pd.Series) -> Any:
    groups = align_series(groups, scores.index, "groups", partial=True)
    codes = pd.factorize(groups[difference.index])[0]
    if (codes < 0).any():
        raise InputError(f"groups has no label for {listing(difference.index[codes < 0])}.")
    return codes


def _by_screen(predictions: Any) -> dict[str, dict[Any, list[str]]]:
    given = predictions.lists if isinstance(predictions, Predictions) else predictions
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame) or not len(given):
        raise InputError("predictions must be {ranker: {screen: genes}}, with at least one list.")
    if not all(_holds_lists(lists) for _, lists in given.items()):
        given = {ONLY_RANKER: given}
    wanted: dict[str, dict[Any, list[str]]] = {}
    for ranker, lists in given.items():
        check_unique([str(screen) for screen in lists.keys()], f"The screens of '{ranker}'")  # noqa: SIM118
        for screen, genes in lists.items():
            if genes is not None and not isinstance(genes, float):
                name = f"The list of '{ranker}' for screen '{screen}'"
                wanted.setdefault(str(screen), {})[ranker] = clean(genes, name)
    if not wanted:
        raise InputError("predictions holds no list.")
    return wanted


def _holds_lists(value: Any) -> bool:
    if isinstance(value, pd.Series):
        return not any(isinstance(item, str) for item in value)
    return isinstance(value, Mapping)


def _screens(relevance: Any) -> dict[str, Any]:
    given = relevance.screens if isinstance(relevance, Relevance) else relevance
    if not isinstance(given, Mapping | pd.DataFrame):
        raise InputError(
            "relevance must be {screen: Series by gene}, or a frame of genes by screens."
        )
    check_unique(map(str, given), "The screens of relevance")
    return {str(name): values for name, values in given.items()}


def _approved(
    wanted: dict[str, dict[Any, list[str]]], screens: dict[str, Any], aliases: GeneAliases
) -> tuple[dict[str, dict[Any, list[str]]], dict[str, Any], Findings]:
    """Map the lists and their screens to approved symbols. Findings are those of the lists."""
    listed = sorted(
        {gene for lists in wanted.values() for genes in lists.values() for gene in genes}
    )
    resolved = aliases.resolve(listed)
    new = dict(zip(listed, resolved.symbols, strict=True))
    mapped = {
        name: {ranker: clean([new[gene] for gene in genes]) for ranker, genes in lists.items()}
        for name, lists in wanted.items()
    }
    libraries: dict[int, pd.Index] = {}
    renamed, series = {}, {name: pd.Series(screens[name]) for name in wanted}
    for name, values in series.items():
        if id(values.index) not in libraries:
            libraries[id(values.index)] = pd.Index(aliases.resolve(values.index).symbols)
        renamed[name] = values.set_axis(libraries[id(values.index)])
    return mapped, renamed, resolved.findings


def _notes(table: pd.DataFrame, k: int) -> list[Finding]:
    findings, screens = [], table.index.get_level_values("screen")
    texts = {
        "no_hits": "have no hit, so no list can score above 0",
        "degenerate": "have only equally relevant hits, so AnDCG is undefined",
        "nothing_assayed": "have a list with no assayed gene, which scores 0; check its symbols",
    }
    for status, text in texts.items():
        if len(names := screens[table["status"] == status].unique()):
            code = "degenerate_screen" if status == "degenerate" else status
            message = f"These screens {text}: {listing(names)}."
            findings.append(notice(code, message, doubtful=True, n=len(names)))
    if short := int((table["n_listed"] < k).sum()):
        message = f"Scored {counted(short, 'list')} of under {k} distinct genes as they stand."
        findings.append(notice("short_lists", message, n=short))
    if lacking := screens.nunique() * table.index.get_level_values("ranker").nunique() - len(table):
        message = (
            f"Rankers lack {counted(lacking, 'list')}, so their means are over different screens: "
            "compare them in pairs."
        )
        findings.append(notice("missing_lists", message, n=lacking))
    return findings
