"""How alike the propensity's weights make the two arms, and how far the arms overlap."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from bootfit.plots.canvas import BLUE, GREY, PANELS_A_PAGE, RED, Subject, label, panels
from bootfit.plots.estimates import named_rows
from bootfit.presentation import display

_GUIDE = 0.1
"""A standardized difference under this is usually taken for balance."""


def balance(subject: Subject) -> Figure:
    found = subject.result.balance
    assert found
    worst = sorted(found.terms, key=lambda each: -abs(each.after or 0))[:PANELS_A_PAGE]
    terms = sorted(worst, key=lambda each: -abs(each.before or 0))
    caption = f"The treated rows' mean less the others', in SDs. The dashed lines are at ±{_GUIDE}."
    if len(terms) < len(found.terms):
        caption += f" These are the {len(terms)} of {len(found.terms):,} terms that stay least balanced."
    figure, panel = named_rows([each.term for each in terms], caption, right=0.25, below=0.65)
    gaps = np.array([(each.before, each.after) for each in terms], float).T
    rows = np.arange(len(terms))
    panel.axvline(0, color=GREY, linewidth=0.8)
    for guide in (-_GUIDE, _GUIDE):
        panel.axvline(guide, color=GREY, linewidth=0.8, linestyle="--")
    panel.plot(gaps[0], rows, "o", color=RED, markerfacecolor="white", label="before weighting")
    panel.plot(gaps[1], rows, "o", color=BLUE, label="after")
    reach = 1.1 * np.abs(gaps[np.isfinite(gaps)]).max(initial=1.5 * _GUIDE)
    panel.set_xlim(-reach, reach)
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=2, ncols=2, fontsize=8)
    return figure


def overlap(subject: Subject) -> Figure:
    found = subject.result.balance
    assert found
    caption = (
        "The share of each arm by its fitted propensity, with the treated above and the others below. "
        "Where one arm has rows and the other has none, the weights cannot make them alike."
    )
    figure, (panel,) = panels(1, caption, columns=1, height=3, above=0.4, below=0.6)
    for name, arm, sign, colour in (("treated", found.treated, 1, BLUE), ("control", found.control, -1, RED)):
        edges = np.linspace(0, 1, len(arm.scores) + 1)
        shares = sign * np.array(arm.scores)
        panel.stairs(shares, edges, fill=True, color=colour, alpha=0.7, label=f"{name}, {arm.rows:,} rows")
    panel.axhline(0, color=GREY, linewidth=0.8)
    reach = 1.05 * max(*found.treated.scores, *found.control.scores)
    panel.set(xlim=(0, 1), ylim=(-reach, reach), xlabel=label(f"propensity for {found.treatment}"))
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: display.share(abs(value))))
    panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize=8)
    return figure
