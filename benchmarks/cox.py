"""`fit_cox` against R's `coxph`, on the same rows. Needs Rscript and R's survival package."""

import tempfile
from pathlib import Path
from statistics import median

from measure import CLI, heading, python, row, run

COVARIATES = [f"x{number}" for number in range(10)]
# Made in a child, because a child's peak memory starts from its parent's.
MAKE = """
import numpy as np, pandas as pd
random = np.random.default_rng(1)
x = np.column_stack([random.normal(size=({rows}, 7)), random.random(({rows}, 3)) < 0.3])
entry, follow_up = random.uniform(7000, 25000, {rows}), random.uniform(30, 6000, {rows})
wait = 1 + random.exponential(np.exp(-x @ np.linspace(-0.4, 0.5, 10)) / {rate})
times = pd.DataFrame(dict(entry=entry, exit=entry + np.minimum(wait, follow_up)))
frame = pd.DataFrame(x, columns={names}).join(np.floor(times) if {whole_days} else times)
frame["event"] = (wait < follow_up).astype(int)
frame.to_csv("{path}.csv", index=False)
frame.to_parquet("{path}.parquet")
"""
R = """
library(survival)
options(digits = 15)
rows <- read.csv("{path}.csv", colClasses = "numeric")
seconds <- replicate(3, system.time(fit <<- coxph(Surv(entry, exit, event) ~ ., rows))[[3]])
cat(coef(fit), sqrt(diag(vcov(fit))), median(seconds))
"""
OURS = """
import omopcohort as oc, pandas as pd
frame = pd.read_parquet("{path}.parquet")
fit = oc.fit_cox(frame, {names}).to_frame()
print(*fit["coef"], *fit["se"])
"""
CASES = [
    (10_000, True, 1e-4),
    (100_000, True, 1e-4),
    (1_000_000, True, 1e-4),
    (1_000_000, True, 1e-5),
    (1_000_000, False, 1e-4),
]

heading(
    *("Rows", "Times", "Hazard a day", "`coxph` s", "`fit_cox` s", "Times as fast"),
    *("R GB", "Our GB", "Largest difference", "`omopcohort fit` s"),
)
for rows, whole_days, rate in CASES:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        python(
            MAKE.format(rows=rows, rate=rate, whole_days=whole_days, names=COVARIATES, path=path)
        )
        peer = run("Rscript", "-e", R.format(path=path))
        ours = python(OURS.format(path=path, names=COVARIATES), f"oc.fit_cox(frame, {COVARIATES})")
        command = run(*CLI, "fit", f"{path}.parquet", "--covariates", ",".join(COVARIATES))
    *expected, peer_seconds = peer.timings
    found = map(float, ours.output.splitlines()[0].split())
    row(
        *(f"{rows:,}", "whole days" if whole_days else "continuous", rate),
        *(peer_seconds, median(ours.timings), peer_seconds / median(ours.timings)),
        *(peer.peak_gb, ours.peak_gb),
        f"{max(abs(a - b) for a, b in zip(found, expected, strict=True)):.0e}",
        command.seconds,
    )
