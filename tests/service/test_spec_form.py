import io
import itertools
import random
from urllib.parse import urlsplit

import lxml.html
import pytest

from bootfit.contract import spec
from bootfit.contract.resources import Dataset
from bootfit.contract.spec import Effect, Spec
from bootfit.errors import SpecError
from bootfit.service.dashboard import cells
from bootfit.service.dashboard.wording import on_screen
from bootfit.settings import Settings
from tests.service.test_functions import NAMED

LABELS = ["a", "Portland, OR", 'say "hi"', "x = 1; y", "007", "it's"]
QUOTED = ['"' + label.replace('"', '""') + '"' for label in LABELS]
ROWS = [f"{k % 7 + 1},{k},{k * k % 11 + 1},{QUOTED[k % 6]},{k % 9},{k % 4},{k % 5 > 1}" for k in range(72)]
ROWS = [f"{row},500,{k % 2 + 0.5},{k % 3 + 0.5}" for k, row in enumerate(ROWS)]
TABLE = "\n".join(["y,x,w,g,firm,a = b,flag,size,r1,r2", *ROWS]).encode()
RIGHT = "x + g + `a = b` + flag"
CHOICES = {
    **{name: Spec.choices(name) for name in ("kind", "model", "scheme", "wild_weights", "block_type")},
    **{name: Spec.choices(name) for name in ("gaps", "bias_correction", "criterion", "units")},
    "formula": [f"y ~ {RIGHT}\n + lag(y)"],
    "quantile": [0.25, [0.5], [0.1, 0.999]],
    "subset": ["x > 3", 'g != "a"'],
    "baselines": [{"g": label} for label in LABELS],
    "weights": ["w", "1 / w"],
    "propensity": ["flag ~ x", {"formula": "flag ~ x + g", "target": "overlap"}],
    "calibrate": [{"(Intercept)": 1e3, "x": 35_000.5}, {"g": dict.fromkeys(LABELS, 200)}],
    "population": ["size"],
    "replicate_weights": [
        {"columns": "r*", "type": "fay", "rho": 0.5},
        {"columns": ["r1", "r2", "w"], "scale": 0.25, "df": 2},
    ],
    "columns": [{"half way": "pmin(x, median(x))"}],
    "by": ["g", "a = b"],
    "counts": ["w"],
    "cluster": ["firm", "a = b", "g^firm", ["firm", "g"], ["firm", "g^flag"]],
    "strata": ["g"],
    "order_by": ["x"],
    "panel": ["firm"],
    "block_length": [3, 2.5],
    "replicates": [1000, 10_000, "auto"],
    "seed": [0, 2**53 - 1],
    "level": [0.9, 0.123456789012345678],
    "intervals": [["bca", "basic"], ["percentile"]],
    "derived": [
        {"m = n": "mean(y[g == 'Portland, OR'])", "q": "quantile(y, 0.9)"},
        {"twice": "2 * x"},
        {"own": {"function": "share", "arguments": {"cut": 2.5}}},
    ],
    "effects": [
        ["x", {"of": "g", "values": LABELS, "contrast": "pairwise", "by": "flag"}],
        [{"of": "x", "values": [1, 200, 1e-7], "at": {"g": LABELS[1:3], "a = b": 2, "flag": [True]}}],
        *([{"of": "flag", "scale": each, "among": "x > 2", "name": "e"}] for each in Effect.choices("scale")),
        [{"of": "x", "model": "m"}],
        [{"of": "x", "time": 2.5}, *({"of": "x", "level": each} for each in (0, "1", False, *LABELS))],
    ],
    "simultaneous": [True, ["g", "x"]],
    "predict": [[{"x": 0.1 + 0.2, "g": label, "a = b": None, "flag": False} for label in LABELS]],
    "tests": [
        ["x = 0", ["x = 1", "flagTRUE = 0"]],
        [{"hypothesis": "m$x = 0", "alternative": "less"}],
        *(
            [{"hypothesis": "x = 1", "alternative": "greater", "method": each}]
            for each in spec.Test.choices("method")
        ),
    ],
    "show": [["g", "x"], ["x, at w = 2"], {"x": "Size, in m = 1", "g": "g"}],
    "compare": ["y ~ x"],
    "hierarchy": [True, False],
    "holdout": ["x > 60"],
    "models": [
        {
            "m": f"y ~ {RIGHT}",
            "n": {"formula": "w ~ x", "model": "poisson", "subset": "x > 1", "weights": "y"},
        },
        {"m": {"formula": "y ~ x", "model": "quantile", "quantile": [0.2, 0.8]}},
    ],
}
NEEDS = {
    "quantile": {"model": "quantile"},
    "criterion": {"kind": "selection"},
    "hierarchy": {"kind": "selection", "replicates": 10_000},
    "holdout": {"kind": "validation"},
    "block_type": {"scheme": "block"},
    "block_length": {"scheme": "block"},
    "wild_weights": {"scheme": "wild"},
    "gaps": {"formula": "y ~ lag(x)", "order_by": "x"},
    "bias_correction": {"formula": "y ~ lag(y) | firm", "order_by": "x", "panel": "firm"},
    "units": {"formula": "cbind(y, w) ~ x", "model": "logistic"},
    "models": {"formula": None},
    "columns": {"formula": "y ~ `half way`"},
    "by": {"derived": {"m": "mean(y)"}},
}


@pytest.fixture
def store_settings(tmp_path):
    """The form is alike on every database."""
    return Settings(home=tmp_path, database_url=None, broker_url=None, require_key=False, functions=NAMED)


@pytest.fixture
def dataset(api):
    return api.post("/v1/datasets", data={"file": (io.BytesIO(TABLE), "table.csv")}).json["id"]


def test_every_accepted_spec_runs_again_alike_and_shows_no_json(api, dataset):
    assert CHOICES.keys() == Spec.model_fields.keys() - {"dataset"}
    draw, covered = random.Random(1), set()
    uncovered = (name for name in 20 * list(CHOICES) if name not in covered)
    for name in itertools.chain(4 * list(CHOICES), uncovered):
        asked = {"dataset": dataset, "formula": f"y ~ {RIGHT}", "seed": 1}
        for each in (*draw.sample(list(CHOICES), draw.randrange(3)), name):
            asked |= NEEDS.get(each, {}) | {each: draw.choice(CHOICES[each])}
        first = api.post("/v1/jobs", json=asked)
        if first.status_code == 422:
            continue
        covered |= asked.keys()
        page = lxml.html.fromstring(api.get(f"/datasets/{dataset}?like={first.json['id']}").text)
        typed = dict(page.get_element_by_id("model-form").form_values())
        assert not [text for text in typed.values() if text.startswith(("[", "{"))]
        again = api.post(f"/datasets/{dataset}", data=typed)
        assert again.status_code == 303, asked
        second = api.get(f"/v1{urlsplit(again.location).path}").json
        asked["formula"] = asked["formula"] and asked["formula"].replace("\n", " ")
        assert Spec.parse(second["request"]).model_dump() == Spec.parse(asked).model_dump()
        for job in (first.json, second):
            api.post(f"/v1/jobs/{job['id']}/cancel")
    assert covered == Spec.model_fields.keys()


@pytest.mark.parametrize(
    ("typed", "control"),
    [
        ({"formula": "y ~ z"}, "formula"),
        ({"formula": ""}, "formula"),
        ({"formula": "y ~ z", "seed": "3", "subset": "x > 1"}, "formula"),
        ({"level": "95", "seed": "3"}, "level"),
        ({"replicates": "999999999999"}, "replicates"),
        ({"holdout": "x > 1", "seed": "3"}, "holdout"),
        ({"model": "poisson", "scheme": "wild"}, "scheme"),
        ({"within": "g"}, "within"),
        ({"propensity": "flag ~ z"}, "propensity"),
        ({"replicate_columns": "r*"}, "replicate_type"),
        ({"replicate_columns": "q*", "replicate_type": "sdr"}, "replicate_columns"),
        ({"calibrate-0-name": "x", "calibrate-0-totals": "4,400"}, "calibrate-0-totals"),
        ({"predict": "x = 2,000"}, "predict"),
        ({"predict": "x = many"}, "predict"),
        ({"family": "z"}, "family"),
        ({"derived-3-name": "a"}, "derived-3-expression"),
        ({"effects-0-of": "x", "effects-2-of": "z"}, "effects-2-of"),
        ({"effects-0-of": "x", "effects-0-values": "1"}, "effects-0-values"),
        ({"effects-0-of": "x", "effects-0-at": "z = 1"}, "effects-0-at"),
        ({"tests-0-hypothesis": "x = 0", "tests-1-hypothesis": "x = 1\r\nz = 0"}, "tests-1-hypothesis"),
        ({"tests-0-hypothesis": "x = 0", "tests-0-method": "grid"}, "tests-0-method"),
        ({"intervals-0-name": "bca", "intervals-1-name": "grid"}, "intervals-1-name"),
        ({"baselines-0-name": "g", "baselines-0-level": "a"}, "baselines-0-name"),
        ({"formula": "", "models-0-name": "1st", "models-0-formula": "y ~ x"}, "models-0-name"),
    ],
)
def test_a_refusal_is_shown_unfolded_beside_the_control_at_fault(api, dataset, typed, control):
    page = lxml.html.fromstring(api.post(f"/datasets/{dataset}", data={"formula": "y ~ x"} | typed).text)
    assert page.xpath("//*[@aria-invalid]/@name") == [control]
    assert len(page.xpath("//*[@role='alert'][not(ancestor::details[not(@open)])]")) == 1


def test_any_names_and_values_are_read_as_they_were_written():
    draw = random.Random(2)
    pieces = [*"ab1 ,;=\"'`()\\\n\u00e9", "NA", "TRUE", "inf", "000"]
    for _ in range(3000):
        name, text = ("".join(draw.choices(pieces, k=draw.randrange(5))) for _ in range(2))
        labels = {name} if draw.random() < 0.5 else set()
        row = {name: text, "n": draw.choice([None, True, 1e22, -0.5])}
        assert cells.read_row(cells.write_row(row, labels), labels) == row
        settings = {name: [text, text], "n": [1.0, 200.0]}
        assert cells.read_settings(cells.write_settings(settings, labels).split("\n"), labels) == settings


def test_a_number_with_a_thousands_comma_is_not_read_as_two():
    with pytest.raises(SpecError, match="Write 1500"):
        cells.read_values("900, 1,500", is_label=False)


def form_at(api, address):
    return lxml.html.fromstring(api.get(address).text).get_element_by_id("model-form")


def filled(form):
    return {
        name: text for name, text in form.form_values() if name.split("-")[0] in Spec.model_fields and text
    }


def test_an_untouched_form_is_folded_and_chooses_nothing(api, dataset):
    form = form_at(api, f"/datasets/{dataset}")
    assert filled(form) == {}
    assert not form.xpath(".//details[@open]")


@pytest.mark.parametrize(
    ("question", "expected", "folds"),
    [
        ("groups", {"derived-1-expression": 'mean(converted[`the variant` == "new"])'}, 1),
        ("regression", {"formula": "converted ~ age + `the variant`", "model": "logistic"}, 0),
        ("treatment", {"formula": "converted ~ `the variant`", "effects-0-of": "the variant"}, 1),
    ],
)
def test_a_question_fills_a_form_that_runs(api, question, expected, folds):
    rows = [f"{3 * k},{20 + k % 17},{('control', 'new')[k % 2]},{int(k % 5 < 2)}" for k in range(40)]
    table = "\n".join(["user_id,age,the variant,converted", *rows]).encode()
    dataset = api.post("/v1/datasets", data={"file": (io.BytesIO(table), "trial.csv")}).json["id"]
    form = form_at(api, f"/datasets/{dataset}?start={question}")
    assert filled(form).items() >= expected.items()
    assert len(form.xpath(".//details[@open]")) == folds
    assert api.post(f"/datasets/{dataset}", data=dict(form.form_values())).status_code == 303


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"formula": ""}, "Type a formula."),
        ({"holdout": "x > 1"}, "Set “Job” to validation, or clear “Hold out rows where”."),
        ({"gaps": "ignore"}, "“Gaps” has no meaning without “Order by”."),
        ({"block_length": "long"}, "“Block length” cannot be 'long': it must be a number."),
        ({"effects-0-of": "x", "effects-0-time": "-1"}, "“Time” cannot be '-1'"),
        ({"seed": "drop order_by."}, "“Seed” cannot be 'drop order_by.'"),
    ],
)
def test_a_refusal_names_controls_by_their_labels(api, dataset, typed, words):
    page = lxml.html.fromstring(api.post(f"/datasets/{dataset}", data={"formula": "y ~ x"} | typed).text)
    assert words in page.xpath("string(//*[@role='alert'])")


def test_a_column_that_is_named_as_a_field_keeps_its_name(api, dataset):
    table = Dataset.model_validate(api.get(f"/v1/datasets/{dataset}").json)
    assert on_screen("Drop population.", table) == "Clear “Population”."
    table.columns[0] = table.columns[0].model_copy(update={"name": "population"})
    assert on_screen("Drop population.", table) == "Drop population."


@pytest.mark.parametrize(
    ("texts", "shown"),
    [
        (["a,b", "c"], ["a", "b", "c"]),
        (["i(t, ref=1)", "x at a = 2"], ["i(t, ref=1)", "x at a = 2"]),
        (["m$log(x)=Size (m, logged)"], {"m$log(x)": "Size (m, logged)"}),
        (["a=A,b", "c=n = 3"], {"a": "A", "b": "b", "c": "n = 3"}),
        (['{"a, b": "A, B"}'], {"a, b": "A, B"}),
    ],
)
def test_show_is_read_from_flags(texts, shown):
    assert Spec.parse_text({"formula": ["y ~ x"], "show": texts}).show == shown
