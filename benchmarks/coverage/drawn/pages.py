"""The study's own page, and its headline at the top of the coverage page."""

from pathlib import Path

import click
import numpy as np

from benchmarks.coverage.drawn.design import LONG_TAIL
from benchmarks.coverage.drawn.populations import at_hand
from benchmarks.coverage.drawn.targets import targets
from benchmarks.coverage.drawn.trial import REPLICATES, Finding
from benchmarks.coverage.reading import median

DOCS = Path(__file__).parents[3] / "docs"
START, END = "<!-- drawn designs: start -->", "<!-- drawn designs: end -->"
HEADER = """\
| | design | method | K | covers | percentile | width | SD | unbounded | has a note | refused | no interval |
|---:|---|---|---:|---:|---:|---:|---:|---:|---:|---:|---:|"""
_LEGEND = f"""\
- `method` is the interval recommended most often, and K the median `effective_df`.
- `covers`, `percentile`, `unbounded` and `has a note` are per cent of the datasets that gave an interval. \
`refused` and `no interval` count the other datasets.
- `width` is the median width over the distance between the 2.5 and 97.5% quantiles of the estimates.
- `SD` is the median SD over the estimates' own. An interquartile SD is set against their interquartile \
range / 1.349.
- † marks a named exception: a model for the mean of an unlogged response, where the response and the \
predictor both have more than two values and a skewness above {LONG_TAIL:g} in the population."""


def _cell(value: float, digits: int) -> str:
    return "" if np.isnan(value) else f"{value:,.{digits}f}".replace("inf", "∞")


def _label(finding: Finding) -> str:
    return f"{finding.number}{'†' if finding.is_named_exception else ''}"


def row(finding: Finding) -> str:
    cells = [
        _label(finding),
        finding.description,
        finding.method,
        _cell(finding.effective_df, 0),
        _cell(finding.covers, 1),
        _cell(finding.percentile_covers, 1),
        _cell(finding.width, 2),
        _cell(finding.sd, 2),
        _cell(finding.unbounded, 1),
        _cell(finding.cautioned, 0),
        str(finding.refused),
        str(finding.no_interval),
    ]
    return f"| {' | '.join(cells)} |"


def target_table(findings: list[Finding]) -> str:
    lines = ["| target | found | met | designs that miss |", "|---|---:|---|---|"]
    for target in targets(findings):
        misses = ", ".join(map(_label, target.misses))
        lines.append(f"| {target.text} | {target.found} | {'yes' if target.met else '**no**'} | {misses} |")
    return "\n".join(lines)


def page(findings: list[Finding], seed: int, datasets: int) -> str:
    tables = ", ".join(population.name for population in at_hand())
    redrawn = [f"- {text}" for finding in findings for text in finding.redrawn]
    paragraphs = [
        "# Coverage on drawn designs",
        f"`make drawn SEED={seed} DATASETS={datasets}` wrote this page. The seed draws {len(findings)} "
        f"designs. Each takes a real table as its population ({tables}), then a sampling design, a size and "
        f"a question. It is run on {datasets:,} datasets, sampled with replacement, with {REPLICATES} "
        "replicates. The truth is the estimate on the whole table. [Another page](coverage-chosen.md) has "
        "the designs that were chosen to be hard.",
        "## Targets",
        target_table(findings),
        "## Designs",
        _LEGEND,
        "\n".join([HEADER, *map(row, findings)]),
        "## Designs that were drawn again",
        f"A design is drawn again only if most of its datasets are refused. That happened to {len(redrawn)}.",
        "\n".join(redrawn),
    ]
    return "\n\n".join(paragraphs).rstrip() + "\n"


def headline(findings: list[Finding], seed: int, datasets: int) -> str:
    lines = [
        f"On [{len(findings)} designs drawn at random](coverage-drawn.md) from real tables "
        f"(seed {seed}, {datasets:,} datasets each):",
        "",
        "| | median design | lowest | highest |",
        "|---|---:|---:|---:|",
    ]
    for name, values, digits in (
        ("coverage of the default 95% interval, %", [finding.covers for finding in findings], 1),
        ("coverage of the percentile interval, %", [finding.percentile_covers for finding in findings], 1),
        ("the default's width, over the width needed", [finding.width for finding in findings], 2),
        ("the SD, over the true SD", [finding.sd for finding in findings], 2),
    ):
        cells = [_cell(value, digits) for value in (median(values), np.nanmin(values), np.nanmax(values))]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join([*lines, "", target_table(findings)])


def write(findings: list[Finding], seed: int, datasets: int) -> None:
    (DOCS / "coverage-drawn.md").write_text(page(findings, seed, datasets))
    path = DOCS / "coverage.md"
    before, _, rest = path.read_text().partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise click.ClickException(f"{path} lacks the lines {START} and {END}. Add them, and run this again.")
    path.write_text(f"{before}{START}\n\n{headline(findings, seed, datasets)}\n\n{END}{after}")
