import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bootfit import tables
from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits


def csv(cells, delimiter=";"):
    return "".join(f"k{delimiter}{cell}\n" for cell in ["v", *cells.split("|")]).encode()


def stored(first, *more, **options):
    with tables.ingest(io.BytesIO(first), ReadOptions.parse(options), Limits()) as upload:
        profile, parts = upload.profile, list(upload.parts())
    for rows in more:
        with tables.append(profile, parts.copy, io.BytesIO(rows), ReadOptions.parse({}), Limits()) as upload:
            profile, parts = upload.profile, parts * upload.only_new_rows + list(upload.parts())
    return tables.load(profile, parts, {"v"}).columns["v"]


@pytest.mark.parametrize(
    ("pieces", "options"),
    [
        (["b|c", "a"], {}),
        (["Yes|Yes|yes|no", "yes|yes", "YES|Yes|Yes"], {}),
        (["Yes|Yes|Yes|yes|yes", "yes|yes"], {}),
        (["a|b|c", "1|2"], {}),
        (["a|b", "NA|"], {}),
        (["007|012", "15"], {}),
        (["1|2", "3.0"], {"text": ["v"]}),
        (["1|-999", "-999|4"], {"missing": ["-999"]}),
        (["|NA", "red"], {}),
        (["|NA", "2020-01-02"], {}),
        (["1,5|2,5", "1.200"], {}),
        (["1|2", "1,5", "1.200"], {}),
        (["T|F", "F"], {}),
        (["01/13/2020", "03/04/2020", "N/A"], {}),
        (["0012.25|0104.50", "0000012"], {}),
        (["$5|$6", "7"], {}),
        (["5%|6%", "7%"], {}),
    ],
)
@pytest.mark.parametrize("copies", [1, 5])
def test_appending_gives_the_table_of_one_upload(pieces, options, copies):
    """A longer table keeps its parts, unless a stored cell changes."""
    pieces = ["|".join([piece] * copies) for piece in pieces]
    appended, whole = stored(*map(csv, pieces), **options), stored(csv("|".join(pieces)), **options)
    np.testing.assert_array_equal(appended.values, whole.values)
    assert (appended.levels, appended.profile) == (whole.levels, whole.profile)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1|2", csv("many"), "'many'"),
        ("1|2", csv("007"), "leading zeros"),
        ("1.5|2.5", csv("1,5"), "'1,5'"),
        ("$1|$2", csv("€3"), "mixes units"),
        ("1%|2%", csv("0.03"), "mixes units"),
        ("13/01/2020", csv("01/13/2020"), "01/13/2020"),
        ("a|b", csv("1|2|3|4|5"), "could not be used"),
        ("Yes|yes", csv("yEs"), "merged"),
        ("1|2", b'[{"k": "k"}]', "lack the column 'v'"),
        ("1|2", b"k,V\nk,1\n", "Did you mean 'v'"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_the_cause(old, new, cause):
    with pytest.raises(TableError, match=cause):
        stored(csv(old), new)


@pytest.mark.parametrize(
    ("old", "new", "is_usable"),
    [
        ("F|F", "T", True),
        ("007|012", "1.5", True),
        ("03/04/2020", "13/04/2020", False),
        ("1.200", "1,5", False),
    ],
)
def test_text_stays_text_where_one_upload_would_give_another_type(old, new, is_usable):
    column = stored(csv(old), csv(new))
    assert [column.levels[code] for code in column.values] == [*old.split("|"), new]
    assert (column.profile.problem is None) == is_usable


@pytest.mark.parametrize("may_share", [True, False])
@pytest.mark.parametrize(
    ("release", "added"),
    [
        ("0.1.0", {"clock": "12:00", "lap": "1:19.0", "slot": "9:00", "price": "0104.50", "amount": 12}),
        ("0.2.0", {"clock": 0.5, "price": "0104.50", "amount": 12}),
    ],
)
def test_a_table_that_a_release_stored_keeps_its_types_and_cells(release, added, may_share):
    folder = Path(__file__).parents[1] / "data" / "stored"
    profile = tables.Profile.model_validate_json((folder / f"{release}.json").read_text())
    parts = [(folder / f"{release}.parquet").read_bytes()]
    names = [column.name for column in profile.columns]
    before = tables.load(profile, parts, names)
    rows = f"{','.join(names)}\n7,12:00,1:19.0,9:00,0104.50,0000012,13/04/2020\n".encode()
    for _ in range(2):
        with tables.append(
            profile, parts.copy, io.BytesIO(rows), ReadOptions(), Limits(), may_share
        ) as upload:
            profile, parts = upload.profile, parts * upload.only_new_rows + list(upload.parts())
    after = tables.load(profile, parts, names)

    def cells(column):
        return [column.levels[code] for code in column.values] if column.levels else column.values.tolist()

    for name, old in before.columns.items():
        new = after.columns[name]
        assert (new.profile.type, bool(new.profile.problem)) == (old.profile.type, bool(old.profile.problem))
        assert cells(new)[:6] == cells(old)
    assert {name: cells(after.columns[name])[-1] for name in added} == added


def test_a_kept_skip_never_takes_a_row_in_silence():
    first = b"k;v\nKind;Vote\na;yes\nb;yes\n"
    assert stored(first, b'[{"k": "b", "v": "no"}]', skip=1).values.tolist() == [1, 1, 0]
    assert stored(first, b"k;v\n2020-01-02;no\n", skip=1).values.tolist() == [1, 1, 0]
    assert "'Kind, Vote'" in stored(first, first, skip=1).profile.notes[0].message


def test_the_notes_below_new_rows_are_left_out_and_the_latest_are_named():
    column = stored(csv("1"), csv("2") + b"Source: May;\n", csv("4") + b"Source: June;\n")
    assert column.values.tolist() == [1, 2, 4]
    assert ["June" in note.message for note in column.profile.notes] == [True]


def test_columns_match_by_name_and_each_format_keeps_its_decimal_mark():
    column = stored(csv("1,5"), b'[{"v": 1.234, "k": "k"}]', b"v,k\n2.500,k\n")
    assert column.values.tolist() == [1.5, 1.234, 2.5]


def test_a_declared_order_of_levels_stays():
    frame = pd.DataFrame({"k": "k", "v": pd.Categorical(["low", "high"], ["low", "high"])})
    parquet = tables.frame_to_parquet(frame)
    column = stored(parquet, csv("extreme|low"), parquet)
    assert (column.levels, column.values.tolist()) == (("low", "high", "extreme"), [0, 1, 2, 0, 0, 1])


def test_a_new_row_may_give_the_code_of_a_value_label():
    frame = pd.DataFrame({"v": pd.Categorical(["no", "yes"])})
    frame.to_stata(labelled := io.BytesIO(), write_index=False)
    column = stored(labelled.getvalue(), b"v\n1\nno\n")
    assert (column.levels, column.values.tolist()) == (("no", "yes"), [0, 1, 1, 0])


def test_a_new_version_drops_a_delimiter_that_no_longer_splits_it():
    with tables.ingest(io.BytesIO(b"y;g\n1;2\n"), ReadOptions.parse({"delimiter": ";"}), Limits()) as first:
        earlier = first.profile
    with tables.ingest(io.BytesIO(b"y,g\n1,2\n"), ReadOptions.parse({}), Limits(), earlier) as second:
        assert (second.profile.preview, second.profile.options.delimiter) == ([{"y": 1, "g": 2}], None)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2, 0)])
def test_a_piece_with_no_values_does_not_decide_a_columns_type(order):
    blank = tables.frame_to_parquet(pd.DataFrame({"k": "k", "v": pd.Series([None] * 5, dtype="str")}))
    pieces = [csv("NA|NA|NA|NA|NA"), blank, csv("1|2|4")]
    column = stored(*(pieces[at] for at in order))
    assert (column.profile.type, column.profile.missing, np.nansum(column.values)) == ("number", 10, 7)
