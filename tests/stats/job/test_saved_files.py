from pathlib import Path

import pytest

from bootfit.contract.spec import ReadOptions
from bootfit.errors import BootfitError
from bootfit.settings import Limits
from bootfit.tables import ingest, load
from tests.stats.twins import result

FILES = Path(__file__).parents[2] / "data" / "files"


def table(name):
    with (FILES / name).open("rb") as source, ingest(source, ReadOptions(), Limits()) as upload:
        return load(upload.profile, upload.parts(), [column.name for column in upload.profile.columns])


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "european.csv",
        "unicode-text.txt",
        "report.csv",
        "write-table.txt",
        "write-csv.csv",
        "typed.csv",
    ],
)
def test_each_saved_form_gives_the_same_fit(name):
    found = result(table(name), "price ~ area + style", replicates=2)
    assert found.rows.used == 8
    assert [term.estimate for term in found.terms] == pytest.approx(
        [48.992016, 0.159124, -29.865455], abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "column", "named"),
    [("stray.csv", "area", ["area", "5", "17O0"]), ("regions.csv", "region", ["NA", "region", "missing"])],
)
def test_a_job_on_a_doubtful_column_is_refused(name, column, named):
    uploaded = table(name)
    with pytest.raises(BootfitError) as refusal:
        result(uploaded, f"price ~ {column}")
    assert all(word in str(refusal.value) for word in named)
