import io

import numpy as np
import pandas as pd
import pytest

from bootfit import tables
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.spec import ReadOptions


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
        (["F|F", "T"], {}),
        (["01/13/2020", "03/04/2020", "N/A"], {}),
        (["03/04/2020", "13/04/2020"], {}),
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
        ("1.200|1.300", b'[{"k": "k", "v": 5}]', "cannot settle"),
        ("Yes|yes", csv("yEs"), "merged"),
        ("1|2", b'[{"k": "k"}]', "lack the column 'v'"),
        ("1|2", b"k,V\nk,1\n", "Did you mean 'v'"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_the_cause(old, new, cause):
    with pytest.raises(TableError, match=cause):
        stored(csv(old), new)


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
