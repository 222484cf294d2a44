"""Jobs that start from a table of people, variants or genes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks import harness
from benchmarks.peers import carrier, causal, survival
from benchmarks.peers.jobs import Job, column, python, r, within


def _estimates():
    return within("estimates", column("ours.tsv", "estimate"), column("peer.tsv", "estimate"))


def cox():
    x = np.random.default_rng(0).normal(size=(500_000, 10))
    people = survival.followed(pd.DataFrame(x, columns=survival.COVARIATES))
    people.to_csv("people.csv", index=False, float_format="%.6g")
    return Job(
        "survival",
        "Cox model of 500,000 people with delayed entry and 10 covariates",
        f"genestats survival cox people.csv --formula '{survival.FORMULA}' --start start "
        "--time time --event dead -o ours.tsv",
        "R's coxph",
        r(f"""
        library(survival); d <- fread("people.csv")
        fit <- coxph(Surv(start, time, dead) ~ {survival.FORMULA}, d)
        fwrite(list(estimate = coef(fit)), "peer.tsv")"""),
        _estimates,
    )


def weighted_effect():
    people = pd.read_csv(harness.reference_dir() / "causal" / "nhefs.csv")
    people.dropna(subset="wt82_71").to_csv("nhefs.csv", index=False)
    bootstrap = f"""
    d <- fread("nhefs.csv"); x <- model.matrix(~ {causal.TERMS.replace("C(", "factor(")}, d)
    ipw <- function(i) {{
      a <- d$qsmk[i]; y <- d$wt82_71[i]; p <- glm.fit(x[i, ], a, family = binomial())$fitted.values
      weighted.mean(y, a / p) - weighted.mean(y, (1 - a) / (1 - p))
    }}
    se <- sd(replicate(1000, ipw(sample(nrow(d), replace = TRUE))))
    fwrite(list(estimate = ipw(seq_len(nrow(d))), se = se), "peer.tsv", sep = "\\t")"""
    return Job(
        "causal",
        "Weighted effect of quitting smoking in NHEFS, with 1,000 bootstrap refits",
        "genestats causal effect nhefs.csv --treatment qsmk --outcome wt82_71 --method ipw "
        f"--covariates '{causal.TERMS}' --n-bootstrap 1000 -o ours.tsv",
        "R's glm.fit",
        r(bootstrap),
        lambda: within(
            "estimates",
            column("ours.tsv", "estimate", 0)["difference"],
            column("peer.tsv", "estimate"),
        ),
    )


def ranked_lists():
    relevance = pd.read_table(harness.reference_dir() / "ranking" / "screen_1140.tsv.gz")
    relevance[["gene", "relevance"]].to_csv("screen.tsv", sep="\t", index=False)
    values, rng = relevance.set_index("gene")["relevance"], np.random.default_rng(0)
    with Path("lists.jsonl").open("w") as handle:
        for number in range(1000):
            genes = (values + rng.normal(0, 0.5, len(values))).nlargest(100).index.tolist()
            print(json.dumps({"model": number, "screen": "screen", "genes": genes}), file=handle)
    script = """
import json, pandas as pd
from assaybench.benchmark.metrics import RankingMetrics
groups = ["ndcg", "adjusted_ndcg", "precision", "recall", "fdr", "mrr"]
metrics = RankingMetrics(k_values=[100], metric_groups=groups, use_gene_mapper=False)
screen = pd.read_table("screen.tsv").to_dict("list").values()
rows = [metrics.evaluate(json.loads(line)["genes"], *screen) for line in open("lists.jsonl")]
pd.DataFrame(rows).filter(like="@100").to_csv("peer.tsv", sep="\\t")"""
    return Job(
        "ranking",
        "Scoring 1,000 gene lists against a genome-wide screen",
        "genestats ranking score lists.jsonl screen.tsv -o ours.tsv",
        "assaybench",
        python(script, "GENESTATS_PEER_PYTHON"),
        lambda: within(
            "AnDCG", column("ours.tsv", "adjusted_ndcg"), column("peer.tsv", "adjusted_ndcg@100")
        ),
    )


def carrier_panel():
    carrier.panel(500).to_csv("panel.csv", index=False)
    script = """
import numpy as np, pandas as pd
rng, rows = np.random.default_rng(0), []
for row in pd.read_csv("panel.csv").itertuples():
    prior = rng.beta(row.carriers + 0.5, row.tested - row.carriers + 0.5, 10_000)
    found = rng.beta(row.detected + 0.5, row.controls - row.detected + 0.5, 10_000)
    risk = prior * (1 - found) / (1 - prior * found)
    rows.append([risk.mean(), *np.quantile(risk, [0.025, 0.975])])
pd.DataFrame(rows, columns=["estimate", "lower", "upper"]).to_csv("peer.tsv", sep="\\t")"""
    return Job(
        "carrier",
        "Residual risks with intervals for 500 genes in 8 ancestries",
        "genestats carrier risk panel.csv -o ours.tsv",
        "NumPy",
        python(script),
        _estimates,
    )


def admixture_time():
    tracts = gs.admixture.simulate(5000, t=7, fractions={"AFR": 0.8, "EUR": 0.2})
    tracts.to_frame().to_csv("tracts.csv", index=False, float_format="%.4f")
    script = """
import numpy as np, pandas as pd
d = pd.read_csv("tracts.csv").eval("length = (end_cm - start_cm) / 100")
d = d.assign(first=d["length"] * (d["ancestry"] == "AFR"), switch=d["start_cm"] > 0)
sums = d.groupby("sample")[["length", "first", "switch"]].sum().to_numpy(float)
draws = np.random.default_rng(0).multinomial(len(sums), [1 / len(sums)] * len(sums), 1000)
length, first, switches = np.vstack([sums.sum(axis=0), draws @ sums]).T
t = switches / (2 * first * (1 - first / length))
pd.DataFrame({"estimate": t[:1], "se": t[1:].std()}).to_csv("peer.tsv", sep="\\t")"""
    return Job(
        "admixture",
        "Time since admixture from a million tracts, with a bootstrap",
        "genestats admixture fit tracts.csv --method switches -o ours.tsv",
        "pandas and NumPy",
        python(script),
        _estimates,
    )


def dosages():
    cohort, tags = gs.structural.simulate(100_000, n_panel=2000, n_markers=30)
    tags.to_csv("tags.tsv", sep="\t")
    cohort.to_csv("samples.tsv", sep="\t")
    script = """
import numpy as np, pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
tags, people = (pd.read_table(f"{name}.tsv", index_col=0) for name in ("tags", "samples"))
def predict(y):
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 61)))
    return model.fit(tags.loc[y.dropna().index], y.dropna()).predict(tags.loc[y.index]).clip(0, 2)
people.groupby("ancestry")["measured_segment"].transform(predict).to_csv("peer.tsv", sep="\\t")"""
    return Job(
        "structural",
        "Calibrating the dosages of 100,000 people from 60 markers",
        "genestats structural dosage tags.tsv samples.tsv --measured measured_segment "
        "--ancestry ancestry -o ours.tsv",
        "scikit-learn",
        python(script),
        lambda: within(
            "dosages", *(column(f"{s}.tsv", "measured_segment") for s in ("ours", "peer"))
        ),
    )


def variant_classes():
    harness.unpacked("acmg", ".")
    script = """
import pandas as pd
d = pd.read_table("erepo.tsv")
codes = d["Applied Evidence Codes (Met)"].str.extractall(r"([PB])(VS|[SMPA])\\d(?:_([\\w ]+))?")
usual = codes[1].map({"VS": 8, "A": 8, "S": 4, "M": 2, "P": 1})
named = {"Very Strong": 8, "Stand Alone": 8, "Strong": 4, "Moderate": 2, "Supporting": 1}
points = codes[2].map(named).fillna(usual) * codes[0].map({"P": 1, "B": -1})
d["points"] = points.groupby(level=0).sum()
d["class"] = pd.cut(d["points"], [-99, -7, -1, 5, 9, 99], labels=["B", "LB", "VUS", "LP", "P"])
d.to_csv("peer.tsv", sep="\\t")"""

    def compare():
        same = column("ours.tsv", "classification") == (theirs := column("peer.tsv", "class"))
        return f"{same[theirs.notna()].mean():.1%} of classes agree"

    return Job(
        "acmg",
        "Classifying the 6,768 records of ClinGen's Evidence Repository",
        "genestats acmg classify erepo.tsv -o ours.tsv",
        "pandas",
        python(script),
        compare,
    )


JOBS = [cox, weighted_effect, ranked_lists, carrier_panel, admixture_time, dosages, variant_classes]
