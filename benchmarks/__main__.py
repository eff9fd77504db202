"""`python -m benchmarks [NAME...]` prints a table of ratios. Run it on an idle machine."""

import importlib
import logging
import sys

from bootfit.stats.blas import one_thread

NAMES = (
    "kernel schemes factors untidy real first_job whole_job workers scale inference toolkit glm "
    "quantile quantities "
    "anything weighting likelihoods econometrics crossed plots memory upload appends fairness crowd load"
)

logging.disable(logging.INFO)  # pyfixest turns it on for everyone.
print("| what | ratio | target | measured |\n|---|---:|---|---|")
with one_thread:
    for name in sys.argv[1:] or NAMES.split():
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            print(row, flush=True)
