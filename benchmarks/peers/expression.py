"""GSE55457, against scikit-learn's exact lasso path and vectorised NumPy."""

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import cpu_seconds, figure, one_thread, publish, race, reference_dir, run_r
from genestats import expression
from genestats.stats.resampling import balanced_folds

PENALTIES = 10.0 ** np.arange(0, -7, -1)


def lasso_paths(x, y):
    errors = np.zeros(len(PENALTIES))
    for fold in balanced_folds(y, 5, 0):
        scaler = StandardScaler()
        training = np.asfortranarray(scaler.fit_transform(np.delete(x, fold, axis=0)))
        rest = np.delete(y, fold)
        knots, _, path = lars_path(training, rest - rest.mean(), method="lasso")
        predictions = scaler.transform(x[fold]) @ path + rest.mean()
        for own, seen in zip(predictions, y[fold], strict=True):
            errors += (np.interp(PENALTIES, knots[::-1], own[::-1]) - seen) ** 2 / len(y)
    return errors


def whitened_tests(x, y, heritability):
    x = StandardScaler().fit_transform(x)
    values, vectors = np.linalg.eigh(x @ x.T / x.shape[1])
    whitener = (vectors / np.sqrt(heritability * values.clip(0) + 1 - heritability)).T
    ones, y, genes, df = whitener.sum(axis=1), whitener @ y, whitener @ x, len(y) - 2
    ones /= np.linalg.norm(ones)
    y, genes = y - ones * (ones @ y), genes - np.outer(ones, ones @ genes)
    r = y @ genes / np.linalg.norm(y) / np.linalg.norm(genes, axis=0)
    return 2 * stats.t.sf(np.abs(r) * np.sqrt(df / (1 - r**2)), df)


R_COUNTS = """
suppressMessages(library(edgeR)); x <- as.matrix(read.delim("counts.tsv", row.names = 1))
design <- model.matrix(~ factor(seq_len(ncol(x)) %% 4 < 2) + I(seq_len(ncol(x)) %% 2))
prepare <- function() calcNormFactors(DGEList(x[filterByExpr(x, design), ]))
a <- cpu(fit <- eBayes(lmFit(voom(prepare(), design), design)))
b <- cpu(test <- glmQLFTest(glmQLFit(estimateDisp(prepare(), design), design)))
write.csv(data.frame(voom = fit$coefficients[, 3], negbin = test$table$logFC), "peer.csv")
cat(sprintf("[%f, %f]", a, b))
"""


def counts():
    """Needs limma and edgeR in the Rscript that is on the path."""
    rng, number = np.random.default_rng(0), np.arange(1, 201)
    data = pd.DataFrame({"batch": number % 4 < 2, "treated": number % 2}, [f"s{k}" for k in number])
    mean = rng.lognormal(5, 1.3, 20_000) * 2 ** np.outer(number % 2, rng.normal(0, 0.2, 20_000))
    table = pd.DataFrame(rng.poisson(mean * rng.gamma(8, 1 / 8, mean.shape)), data.index)
    table = table.add_prefix("g")
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, GENESTATS_RSCRIPT="Rscript"),
    ):
        table.T.to_csv(Path(folder, "counts.tsv"), sep="\t", index_label="gene")
        seconds, peer = run_r(R_COUNTS, folder), pd.read_csv(Path(folder, "peer.csv"), index_col=0)
    for method, name, theirs, target in zip(
        peer, ("limma", "edgeR"), seconds, (5, 10), strict=True
    ):
        options = {"data": data, "term": "treated", "method": method}
        ours, fit = cpu_seconds(
            partial(expression.differential, table, "batch + treated", **options), 2
        )
        gap = (fit.estimate - peer[method]).abs().max()
        work = f"Differential expression by {method}: 20,000 genes, 200 samples, in memory"
        yield race(work, name, ours, theirs, target, f"log fold changes within {gap:.0e}")


def main():
    one_thread()
    warnings.simplefilter("ignore", ConvergenceWarning)
    folder = reference_dir() / "expression"
    path = folder / "GSE55457_series_matrix.txt.gz"
    reading, cohort = cpu_seconds(lambda: expression.read_series_matrix(path))
    cohort = expression.map_probes(cohort, folder / "GPL96_gene_symbol.tsv.gz", method="genotex")
    cohort = expression.define_trait(cohort, "clinical status", cases="osteoarthritis")
    x, y = cohort.expression.to_numpy(), cohort.column("trait").to_numpy()

    ours, fit = cpu_seconds(
        lambda: expression.lasso(cohort, "trait", structure="none", penalty=PENALTIES), repeats=5
    )
    distinct = np.unique(x, axis=1)  # lars_path breaks down on genes that share their probes
    theirs, errors = cpu_seconds(lambda: lasso_paths(distinct, y))
    difference = np.abs(fit.tuning["error"].to_numpy() / errors - 1)
    agreement = f"held-out errors within {difference.max():.0e} (relative)"
    work = "Lasso, 7 penalties by 5 folds, 33 samples by 13,830 genes"
    rows = [race(work, "scikit-learn, lars_path", ours, theirs, 1, agreement)]

    ours, tests = cpu_seconds(
        lambda: expression.associate(cohort, "trait", structure="mixed", moderate=False), repeats=25
    )
    heritability = tests.findings.get("mixed_model").evidence["heritability"]
    theirs, pvalues = cpu_seconds(lambda: whitened_tests(x, y, heritability), warm_up=False)
    agreement = f"p-values within {np.abs(tests.pvalue - pvalues).max():.0e}"
    work = "Mixed-model tests of 13,830 genes"
    rows.append(race(work, "vectorised NumPy", ours, theirs, 1, agreement))
    rows.append(figure("Read a series matrix of 22,283 probes by 33 samples", f"{reading:.2f} s"))
    notes = """GSE55457, mapped by GenoTEX's rule. Our times are whole public calls: the lasso's
    includes the final fit, and the mixed model's includes the REML fit and the q-values. NumPy
    is given the heritability, and lars_path one of each set of identical genes."""
    publish("speed", "expression", [*rows, *counts()], notes)


if __name__ == "__main__":
    main()
