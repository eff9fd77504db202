import math
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

DAY = (date(2020, 4, 13) - date(1970, 1, 1)).days


@pytest.fixture(scope="module")
def column_of(table_of):
    def column_of(cells, between="\t", **options):
        rows = [f'r{between}"{cell}"' for cell in cells]
        return table_of("\n".join([f"id{between}v", *rows]), **options)

    return column_of


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1,200", "3.5", "1,23,456"], "number", [1200, 3.5, 123456]),
        (["1.200", "3,5", "1\xa0234,5"], "number", [1200, 3.5, 1234.5]),
        (["1.200", "3.500"], "number", [1.2, 3.5]),
        (["($1,200.50)", "-$3", "$-4", "5", "$ -"], "number", [-1200.5, -3, -4, 5, None]),
        (["−1.5", "2.5-", "１２", "1'000"], "number", [-1.5, -2.5, 12, 1000]),
        (["12,5 %", "3%"], "number", [12.5, 3]),
        (["1", "N/A", "NaN", "null", ".", "-", "#DIV/0!", "NA", ""], "number", [1] + [None] * 8),
        (["Inf", "-inf", "."], "number", [math.inf, -math.inf, None]),
        (["0000000", "0012.25", "0000104"], "number", [0, 12.25, 104]),
        (["0000000", "0012,25"], "number", [0, 12.25]),
        (["042", "008.45", "250.1"], "text", ["042", "008.45", "250.1"]),
        (["007", "12", "NA"], "text", ["007", "12", None]),
        (["9007199254740992", "9007199254740993"], "text", ["9007199254740992", "9007199254740993"]),
        (["TRUE", "false", "-"], "boolean", [1, 0, None]),
        (["F", "F"], "text", ["F", "F"]),
        (["None", "N/A", "some", "NA"], "text", ["None", "N/A", "some", None]),
        (["yes", "Yes", "yes", "NO", "no", "no"], "text", ["yes"] * 3 + ["no"] * 3),
        (["café", "cafe\u0301"], "text", ["café", "café"]),
        (["5 mg", "10 mg"] * 2, "text", ["5 mg", "10 mg"] * 2),
        (["2020-04-13", "13 Apr 2020", "April 13, 2020", "13-Apr-20"], "date", [DAY] * 4),
        (["13/04/2020", "12/04/2020"], "date", [DAY, DAY - 1]),
        (["4/13/20", "4/12/2020 6:00 PM"], "date", [DAY, DAY - 0.25]),
        (["2020-04-13T14:00:00+02:00"], "date", [DAY + 0.5]),
    ],
)
def test_cells_get_their_type_and_value(column_of, values_in, cells, kind, expected):
    table = column_of(cells)
    assert (table.columns["v"].profile.type, values_in(table)["v"]) == (kind, expected)
    assert table.columns["v"].profile.missing == expected.count(None)


@pytest.mark.parametrize(
    ("cells", "named", "options", "settled"),
    [
        (["1", "17O0", "3"], ["'17O0' in row 2", "'missing'"], {"missing": ["17O0"]}, [1, None, 3]),
        (["1", "2", "3+"], ["'3+' in row 3", "'text'"], {"text": ["v"]}, ["1", "2", "3+"]),
        (["EU", "NA"], ["'NA' in row 2", "'missing'"], {"missing": [""]}, ["EU", "NA"]),
        (["EU", "NA"], ["'NA' in row 2", "'missing'"], {"missing": ["NA"]}, ["EU", None]),
        (["5", "1,200"], ["'1,200' in row 2", "'decimal'"], {"decimal": ","}, [5, 1.2]),
        (["03/04/2020"], ["'03/04/2020' in row 1", "'dates'"], {"dates": "dmy"}, [DAY - 10]),
    ],
)
def test_a_problem_names_the_option_that_settles_it(column_of, values_in, cells, named, options, settled):
    problem = column_of(cells).columns["v"].profile.problem
    assert all(each in problem for each in ["'v'", *named])
    assert values_in(column_of(cells, **options))["v"] == settled


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["$1", "€2"], "'€2' in row 2"),
        (["12%", "0.12"], "'0.12' in row 2"),
        (["1.5", "2.5", "3,5"], "'3,5' in row 3"),
        (["1.234"] * 30 + ["3,5"], "'decimal'"),
        (["12 kg", "13 kg", "15.5 kg"], "'12 kg' in row 1"),
        (["2020-02-28", "2020-02-30"], "'2020-02-30' in row 2"),
        (["13/04/2020", "14/04/2020", "04/15/2020"], "'04/15/2020' in row 3"),
    ],
)
def test_a_column_that_contradicts_itself_has_a_problem(column_of, cells, named):
    assert named in column_of(cells).columns["v"].profile.problem


@pytest.mark.parametrize(("between", "expected"), [(",", 1200), (";", 1.2)])
def test_the_delimiter_settles_a_lone_comma(column_of, values_in, between, expected):
    assert values_in(column_of(["1,200"], between))["v"] == [expected]


@pytest.mark.parametrize(("other", "expected"), [("2,5", 1200), ("2.5", 1.2)])
def test_other_columns_settle_a_point_among_semicolons(table_of, values_in, other, expected):
    assert values_in(table_of(f"v;w\n1.200;{other}\n"))["v"] == [expected]


def test_a_missing_code_covers_its_other_spellings(column_of, values_in):
    assert values_in(column_of(["-999.0", "-999", "1"], missing=["-999"]))["v"] == [None, None, 1]


def test_short_codes_that_differ_in_case_stay_apart(column_of):
    column = column_of(["m", "M", "f"]).columns["v"]
    assert (column.levels, column.profile.case_clash) == (("f", "m", "M"), ("m", "M"))


@pytest.mark.parametrize(
    ("cells", "code"),
    [(["red", "Red"], "spellings_merged"), (["red", "red."], "spellings_merged"), (["1%"], "per_cent")],
)
def test_a_reading_that_could_surprise_has_a_note(column_of, cells, code):
    assert [note.code for note in column_of(cells).columns["v"].profile.notes] == [code]


@given(
    st.lists(st.from_regex(r"-?[1-9][0-9]{0,20}\.[0-9]{4,25}(e-?[0-9]{1,2})?", fullmatch=True), min_size=1)
)
def test_decimal_text_is_correctly_rounded(column_of, values_in, cells):
    expected = list(map(float, cells))
    assert values_in(column_of(cells))["v"] == expected
    assert values_in(column_of([cell.replace(".", ",") for cell in cells]))["v"] == expected
