import numpy as np
import pandas as pd
import pytest

import bootfit


@pytest.mark.parametrize(("shapes", "noted"), [((0.7, 2.0), True), ((1.5, 1.5), False)])
def test_hazards_that_cross_get_a_note(shapes, noted):
    random = np.random.default_rng(1)
    arm = np.arange(200) % 2
    frame = pd.DataFrame({"arm": arm, "time": random.weibull(np.take(shapes, arm)) * (1 + arm), "dead": 1})
    notes = bootfit.fit(frame, "Surv(time, dead) ~ arm", replicates=20, seed=1).result.notes
    assert ("hazards_not_proportional" in {note.code for note in notes}) == noted
