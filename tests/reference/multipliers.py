"""Prints what the first replicates of seed 1 draw for a table's rows, so that R can refit the same resamples.

Its arguments are the table, the number of replicates, and the spec's fields as JSON.
"""

import json
import sys

import numpy as np
import pandas as pd

from bootfit import tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.job import steps

path, count, fields = sys.argv[1:]
frame, settings = pd.read_csv(path), Settings()
spec = Spec.parse({"formula": "y ~ 1", "seed": 1, "scheme": "pairs"} | json.loads(fields))
table = tables.from_frame(frame, settings)
job = steps.prepare(steps.check(spec, table.profile, settings), table, settings)
drawn = np.zeros((int(count), len(frame)))
for k, multipliers in enumerate(drawn, 1):
    resample = steps.replay(job, k)
    multipliers[np.array(resample.rows) - 1] = resample.multipliers
sys.stdout.write(json.dumps(drawn.tolist()))
