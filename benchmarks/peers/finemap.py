"""SuSiE beside the R package susieR."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from genestats import finemap, mr

R = """
suppressMessages(library(susieR))
ld <- matrix(readBin("ld", "double", 1e6), 1000); z <- matrix(readBin("z", "double", 3000), 1000)
run <- function() lapply(1:3, function(k) susie_rss(z[, k], ld, n = 30000, L = 10)$pip)
seconds <- min(replicate(3, cpu(pip <<- suppressMessages(run()))))
cat(jsonlite::toJSON(list(seconds = seconds, pip = pip,
    version = format(packageVersion("susieR"))), digits = NA))
"""


def main():
    harness.one_thread()
    region = mr.simulate(effects=[0.3, 0, -0.2], ld=1000)
    z = (region.beta_x / region.se_x).T.copy()
    with tempfile.TemporaryDirectory() as folder:
        region.ld.tofile(Path(folder, "ld"))
        z.tofile(Path(folder, "z"))
        peer = harness.run_r(R, folder)
    ours, pip = harness.cpu_seconds(lambda: [finemap.susie(x, region.ld, n=30_000).pip for x in z])
    row = harness.race(
        "SuSiE: 1,000 variants, 3 traits, 10 effects",
        f"susieR {peer['version'][0]}, susie_rss",
        ours,
        peer["seconds"][0],
        2,
        f"inclusion probabilities within {np.abs(np.subtract(pip, peer['pip'])).max():.0e}",
    )
    harness.publish("speed", "finemap", [row], "Our time includes checking the LD.")


if __name__ == "__main__":
    main()
