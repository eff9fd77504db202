import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import bootfit
from bootfit import example
from bootfit.presentation import display
from tests.dashboard.steps import TWELVE, cells, fill, run, upload


def test_a_dropped_file_and_clicks_on_its_columns_give_the_librarys_numbers(page):
    box, devtools = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(example.PATH)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        where = {"x": box["x"] + 50, "y": box["y"] + 50}
        devtools.send("Input.dispatchDragEvent", {"type": step, "data": dragged, **where})
    expect(page.get_by_role("columnheader", name="central_air")).to_contain_text("text")
    for name in ("price", "area", "rooms"):
        page.get_by_role("button", name=name, exact=True).click()
    expect(page.get_by_label("Formula", exact=True)).to_have_value("price ~ area + rooms")
    page.get_by_role("button", name="Run").click()
    shown = cells(page, "Coefficients")
    seed = page.request.get(page.url.replace("/jobs", "/v1/jobs")).json()["spec"]["seed"]
    local = bootfit.fit(example.PATH, "price ~ area + rooms", seed=seed)
    assert shown == [list(row) for row in next(display.sheets(local.result, local.spec)).rows]
    expect(page.locator("figure img")).not_to_have_js_property("naturalWidth", 0)
    with page.expect_download() as report:
        page.get_by_role("link", name="Download the report").click()
    assert shown[1][1] in report.value.path().read_text()


def test_a_mistake_is_marked_where_it_is_while_typing_and_after_running(page):
    upload(page)
    page.get_by_label("Formula", exact=True).fill("price ~ aera + rooms")
    expect(page.locator("mark")).to_have_text("aera")
    run(page, "price ~ area + lgo(rooms)", seed="7")
    expect(page.locator("mark")).to_have_text("lgo")
    expect(page.get_by_role("alert")).to_contain_text("log")
    expect(page.get_by_label("Seed")).to_have_value("7")


def test_a_long_job_shows_its_progress_and_can_be_cancelled(page):
    upload(page)
    run(page, "price ~ area * neighborhood", replicates="2000000")
    expect(page.get_by_role("status")).to_have_text(
        re.compile(r"^[1-9][\d,]* of 2,000,000 replicates, about \d+ \w+ left$")
    )
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")


@pytest.mark.parametrize(
    ("formula", "fields", "captions"),
    [
        ("price ~ area + rooms", {"kind": "selection"}, ["The best of each size"]),
        ("price ~ area", {"kind": "validation", "holdout": "year_sold == 2010"}, ["Validation"]),
        ("central_air ~ year_built", {"model": "logistic"}, ["Odds ratios"]),
        (
            "price ~ area + central_air",
            {
                "compare": "price ~ area",
                "predict": "area = 2000, central_air = Y",
                "tests-0-hypothesis": "area = 100",
                "derived-0-name": "per 100",
                "derived-0-expression": "100 * area",
            },
            ["Against the smaller model", "Predictions", "Tests", "Derived quantities"],
        ),
    ],
)
def test_every_kind_of_job_has_its_view_and_runs_again_alike(page, formula, fields, captions):
    upload(page)
    run(page, formula, replicates="200", **fields)
    first, address = [cells(page, caption) for caption in captions], page.url
    page.get_by_role("link", name="Change and run again").click()
    page.get_by_role("button", name="Run").click()
    assert [cells(page, caption) for caption in captions] == first
    assert page.url != address


def test_a_scheme_chosen_for_the_user_follows_their_change(page):
    upload(page, TWELVE)
    run(page, "y ~ x")
    expect(page.locator(".status")).to_have_text("succeeded")
    page.get_by_role("link", name="Change and run again").click()
    run(page, "y ~ x", order_by="x")
    expect(page.locator("#python")).to_contain_text("scheme='sieve'")


def test_names_stay_text_on_the_page_and_in_the_code_that_it_offers(page, tmp_path):
    odd = ["<script>alert(1)</script>", "$\\frac$", "=1+1", "it's"]
    rows = (f"{k * k % 7},{k},{k % 3},{k % 5}" for k in range(30))
    (tmp_path / "odd.csv").write_text("\n".join([",".join(odd), *rows]))
    upload(page, tmp_path / "odd.csv", "<b>odd.csv")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>odd, version 1")
    for name in odd:
        page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Run").click()
    shown = cells(page, "Coefficients")
    assert shown[2][0] == "`=1+1`"
    expect(page.get_by_role("heading", level=1)).to_contain_text(odd[0])
    by_curl = subprocess.check_output(page.locator("#curl").text_content(), shell=True)
    sd = json.loads(by_curl)["result"]["terms"][1]["sd"]
    assert f"{sd:.{len(shown[1][4].partition('.')[2])}f}" == shown[1][4]
    by_python = subprocess.check_output([sys.executable, "-c", page.locator("#python").text_content()])
    assert shown[1][4] in by_python.decode()


def test_an_open_schedule_page_shows_what_a_new_version_changed(page):
    upload(page, TWELVE, "nightly.csv")
    run(page, "y ~ x", replicates="500")
    page.get_by_role("link", name="Schedule", exact=True).click()
    page.wait_for_url("**/schedule")
    page.get_by_label("Cron expression", exact=True).press_sequentially("61 * * * *")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("alert")).to_contain_text("61")
    page.get_by_label("Whenever the dataset").check()
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_text("The first result.")).to_be_visible()
    other = page.context.new_page()
    other.goto(page.get_by_role("link", name="nightly", exact=True).get_attribute("href"))
    other.get_by_text("Add a version").click()
    other.get_by_label("more rows").check()
    other.get_by_label("File", exact=True).set_input_files(TWELVE)
    other.get_by_role("button", name="Make the version").click()
    expect(other.get_by_role("heading", level=1)).to_have_text("nightly, version 2")
    other.close()
    assert [row[0] for row in cells(page, "Against the run on version 1")] == ["(Intercept)", "x"]
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.goto(f"{page.url}/spec")
    fill(page, {"effects-0-of": "x"})
    page.get_by_role("button", name="Save to the schedule").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.goto(f"{page.url}/spec")
    expect(page.get_by_label("Of", exact=True)).to_have_value("x")


def test_it_works_from_the_keyboard_at_a_phones_width(visit, address):
    with visit(address, viewport={"width": 360, "height": 700}) as page:
        upload(page)
        dataset = page.url
        for _ in range(20):
            if page.evaluate("document.activeElement.id") != "formula":
                page.keyboard.press("Tab")
        for key in ("Tab", "Enter", "ArrowRight", "Enter", "Shift+Tab", "Enter"):
            page.keyboard.press(key)
        assert cells(page, "Coefficients")[1][0] == "area"
        for path in (
            page.url,
            f"{page.url}/schedule",
            dataset,
            f"{dataset}/summary",
            "/",
            "/jobs",
            "/datasets",
        ):
            page.goto(path)
            assert (path, page.evaluate("document.documentElement.scrollWidth")) == (path, 360)


def test_with_keys_an_empty_service_signs_in_and_offers_the_example(visit, commands):
    maker = commands.start("keys", "create", "team")
    maker.wait()
    key, address = re.search(r"bf_\S+", maker.output())[0], str(commands.serve()[1].base_url).rstrip("/")
    with visit(address) as page:
        for typed in ("wrong", key):
            page.get_by_label("API key").fill(typed)
            page.keyboard.press("Enter")
            expect(page.get_by_text("Drop a file" if typed == key else "unknown or revoked")).to_be_visible()
        page.get_by_role("button", name="Run the example").click()
        assert len(cells(page, "Coefficients")) == 4
        expect(page.locator("figure img").first).not_to_have_js_property("naturalWidth", 0)
        assert page.evaluate("document.cookie") == ""
        job = page.url
        page.get_by_role("button", name="Sign out").click()
        page.goto(job)
        expect(page.get_by_label("API key")).to_be_visible()


def test_a_survey_and_a_panel_can_be_asked_for_and_run_again(page):
    upload(page, TWELVE.parent / "designs" / "survey.csv")
    run(page, "y ~ x", cluster="psu", strata="stratum", within="stratum")
    first = cells(page, "Coefficients")
    page.get_by_role("link", name="Change and run again").click()
    expect(page.locator("#cluster")).to_have_value("stratum^psu")
    page.get_by_role("button", name="Run").click()
    assert cells(page, "Coefficients") == first
    upload(page, TWELVE.parent / "designs" / "visits.csv")
    run(page, "y ~ lag(x) | patient", panel="patient", order_by="day")
    name, estimate, *_ = cells(page, "Coefficients")[0]
    assert (name, float(estimate)) == ("lag(x)", pytest.approx(0.99368, abs=0.005))
    expect(page.get_by_text("Absorbed: patient (72 levels).")).to_be_visible()
