import json
from pathlib import Path

from bootfit.tables.collation import sort_levels


def test_levels_sort_as_in_r():
    expected = json.loads((Path(__file__).parents[1] / "reference/collation.json").read_bytes())
    assert sort_levels(sorted(expected)) == expected


def test_numeric_labels_sort_by_value():
    assert sort_levels(["10", "009", "-1", "2.5"]) == ["-1", "2.5", "009", "10"]
