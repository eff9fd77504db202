"""The panel that tests/reference/econometrics.R simulated, and R's answers on it."""

import json

from tests.stats.designs import TESTS, read

R = json.loads((TESTS / "reference" / "econometrics.json").read_text())
FIRMS = read("firms")


def by_term(rows, figure=lambda row: row.estimate):
    return {row.term: figure(row) for row in rows}
