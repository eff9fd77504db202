"""How staggered adoption, balance and replicate weights are asked for and shown."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import bootfit
from bootfit.cli import main
from bootfit.errors import NotFoundError
from bootfit.report import methods
from tests.stats.designs import TESTS
from tests.stats.weighting import OBSERVED, PANEL


def test_adoption_leads_every_view_and_its_plot_is_in_order_of_time(tmp_path):
    found = bootfit.fit(PANEL, "y ~ d | unit + year", replicates=200, seed=1)
    assert repr(found).startswith("Staggered adoption: the effect of d")
    assert "earlier period" in repr(found)
    found.save_table(tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text().splitlines()[1].startswith("adoption,adoption$average,")
    assert "Gardner 2022" in found.to_markdown() and "Gardner 2022" in methods(found.result, found.spec)
    names = [each.get_text() for each in found.plot("intervals").axes[0].get_yticklabels()]
    assert names == list(found.table("asked").index) and names[0] == "average effect"
    (panel,) = found.plot("adoption").axes
    earlier, later = (
        line.get_ydata() for line in panel.lines if line.get_marker() == "o" and len(line.get_ydata())
    )
    names = [f"adoption$since::{time}" for time in range(-len(earlier), len(later))]
    assert [*earlier, *later] == list(found.table("adoption").estimate[names])


def test_flags_take_text_or_json():
    flags = ["--propensity", '{"formula": "t ~ x", "target": "treated"}', "--weights", "w", "--json"]
    flags += [
        "--calibrate",
        "(Intercept)=2600",
        "--calibrate",
        'region={"east": 700, "north": 900, "south": 1000}',
        "--replicates",
        "20",
    ]
    flags += ["--derived", "gap = mean(y[t == 1]) - mean(y[t == 0])"]
    ran = CliRunner().invoke(main, ["fit", str(TESTS / "data" / "designs" / "observed.csv"), *flags])
    assert json.loads(ran.stdout)["balance"]["target"] == "treated"
    assert "supplied" not in CliRunner().invoke(main, ["fit", "--help"]).stdout


def test_the_balance_is_drawn_as_it_is_tabulated():
    found = bootfit.fit(OBSERVED, "y ~ t", propensity="t ~ x + z", replicates=20, seed=1)
    (panel,) = found.plot("balance").axes
    table = found.table("balance").loc[[each.get_text() for each in panel.get_yticklabels()]]
    drawn = {line.get_label(): list(line.get_xdata()) for line in panel.lines}
    assert (drawn["before weighting"], drawn["after"]) == (list(table.before), list(table.after))
    treated, control = (each.get_data().values.sum() for each in found.plot("overlap").axes[0].patches)
    assert (treated, control) == pytest.approx((1, -1))


@pytest.mark.parametrize("kind", ["sdr", "bootstrap"])
def test_replicate_weights_show_no_seed_and_percentiles_only_if_they_are_resamples(kind):
    variance = {"sdr": 1 / 4, "bootstrap": 1}[kind]
    draws = np.random.default_rng(1).gamma(1 / variance, variance, (50, len(OBSERVED)))
    frame = OBSERVED.assign(**{f"rep{k}": OBSERVED.w * row for k, row in enumerate(draws)})
    found = bootfit.fit(frame, "y ~ x", weights="w", replicate_weights={"columns": "rep*", "type": kind})
    for text in (repr(found), found.to_markdown(), methods(found.result, found.spec)):
        assert "50 replicate weights" in text
        assert "seed" not in text.lower()
    assert (" percentile  " in repr(found)) == (kind == "bootstrap")
    if kind == "sdr":
        with pytest.raises(NotFoundError, match="replicate weights"):
            found.plot("distributions")
