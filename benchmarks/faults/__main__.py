"""`python -m benchmarks.faults [SEED]` ends with an error at the first broken promise."""

import sys

from benchmarks.faults import faults
from benchmarks.faults.trial import trial

seed = int(sys.argv[1]) if sys.argv[1:] else 1
print(f"Postgres, Redis, two APIs and three workers; seed {seed}")
trial([*faults.DISTRIBUTED, *faults.OF_OTHERS, *faults.OF_JOBS], jobs_each=16, workers=3, seed=seed)
print("The embedded service")
trial([*faults.EMBEDDED, *faults.OF_OTHERS, *faults.IN_ONE_PROCESS], jobs_each=8, workers=0, seed=seed)
