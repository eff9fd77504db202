from playwright.sync_api import expect

from tests.dashboard.steps import TWELVE, cells, fill, run, upload


def request_of(page):
    expect(page.locator(".status")).to_have_text("succeeded")
    page.wait_for_url("**/jobs/job_*")
    return page.request.get(page.url.partition("#")[0].replace("/jobs/", "/v1/jobs/")).json()["request"]


def offered(page, name):
    return page.locator(f"#{name} option:not([hidden])").all_text_contents()


def test_added_rows_make_a_job_and_back_keeps_them(page):
    upload(page, TWELVE)
    fill(page, {"models-0-name": "a", "models-0-formula": "y ~ x"})
    page.get_by_role("button", name="Add a model").click()
    fill(page, {"models-1-name": "b", "models-1-formula": "y ~ x + g", "models-1-model": "poisson"})
    fill(page, {"effects-0-of": "x", "effects-0-values": "2, 4", "effects-0-model": "b"})
    run(page, "", replicates="200", **{"tests-0-hypothesis": "a$x = 0\nb$x = 0"})
    asked = request_of(page)
    assert asked["models"]["b"]["model"] == "poisson"
    assert asked["effects"] == [{"of": "x", "values": [2, 4], "model": "b"}]
    assert asked["tests"] == [{"hypothesis": ["a$x = 0", "b$x = 0"]}]
    page.go_back()
    expect(page.locator("#models-1-formula")).to_be_visible()
    expect(page.locator("#models-1-model")).to_have_value("poisson")
    page.get_by_role("button", name="Remove this test").click()
    page.get_by_role("button", name="Run").click()
    assert request_of(page) == {name: value for name, value in asked.items() if name != "tests"}


def test_a_workbook_offers_its_sheets_and_back_takes_it_again(page, workbook):
    for sheet, heading in (("<b>2nd", "second"), ("Sheet", "first")):
        page.locator("input[type=file]").set_input_files(workbook)
        page.get_by_role("button", name=sheet, exact=True).click()
        expect(page.get_by_role("columnheader", name=heading)).to_be_visible()
        page.go_back()


def test_a_refusal_unfolds_and_marks_its_field(page):
    upload(page, TWELVE)
    fill(page, {"formula": "y ~ x", "subset": "z > 1"})
    page.get_by_text("Which rows").click()
    page.locator("#formula").press("Enter")
    expect(page.locator("#subset")).to_be_focused()
    expect(page.locator("[aria-invalid]")).to_have_id("subset")
    expect(page.locator(".field:has(#subset) + .fault mark")).to_have_text("z")
    page.locator("#subset").fill("x > 1")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_only_what_applies_is_shown_but_nothing_filled_is_hidden(page):
    upload(page, TWELVE)
    fill(page, {"formula": "y ~ x", "seed": "1"})
    for name in ("quantile", "block_type", "criterion"):
        expect(page.locator(f".field:has(#{name})")).to_have_attribute("hidden", "")
    fill(page, {"scheme": "block", "block_type": "moving", "model": "quantile", "quantile": "0.9"})
    assert offered(page, "kind") == ["bootstrap"]
    assert "wild" not in offered(page, "scheme")
    fill(page, {"model": "linear", "scheme": ""})
    page.get_by_role("button", name="Run").click()
    expect(page.locator("[aria-invalid]")).to_have_id("quantile")
    expect(page.locator("#quantile")).to_be_visible()
    expect(page.locator("#block_type")).to_be_visible()


def test_a_columns_button_never_corrupts_the_formula(page):
    upload(page, TWELVE)
    for text, start, end, expected in [
        ("y ~ x", 0, 0, "y ~ x + g"),
        ("y ~ x", 0, 5, "y ~ x + g"),
        ("y ~ x", 4, 4, "y ~ x + g"),
        ("y ~ x", 4, 5, "y ~ g"),
        ("y", 0, 0, "y ~ g"),
        (" ~ x", 0, 0, "g ~ x"),
        ("y ~ x +", 0, 0, "y ~ x + g"),
        ("y ~ log(x)", 6, 6, "y ~ log(x) + g"),
        ("y ~ log()", 8, 8, "y ~ log(g)"),
        ("y ~ `a + + b`", 8, 8, "y ~ `a + + b` + g"),
        ("y ~ x | firm", 0, 0, "y ~ x + g | firm"),
    ]:
        page.locator("#formula").fill(text)
        page.locator("#formula").evaluate("(input, at) => input.setSelectionRange(...at)", [start, end])
        page.get_by_role("button", name="g", exact=True).dispatch_event("click")
        assert page.locator("#formula").input_value() == expected


def test_rows_are_added_and_refusals_marked_without_javascript(visit, address):
    with visit(address, java_script_enabled=False) as page:
        page.locator("input[type=file]").set_input_files(TWELVE)
        page.get_by_role("button", name="Upload").click()
        page.get_by_text("Statistics and derived").click()
        page.locator("#derived-0-name").fill("a")
        page.locator("#derived-0-expression").fill("mean(x)")
        page.get_by_role("button", name="Add a quantity").click()
        page.locator("#derived-1-name").fill("b")
        page.locator("#derived-1-expression").fill("a / mean(z)")
        page.keyboard.press("Enter")
        expect(page.locator("[aria-invalid]")).to_have_id("derived-1-expression")
        page.locator("#derived-1-expression").fill("a / mean(y)")
        page.keyboard.press("Enter")
        assert [row[0] for row in cells(page, "Derived quantities")] == ["a", "b"]


def test_a_time_to_an_event_offers_an_effects_time(page):
    upload(page, TWELVE)
    fill(page, {"effects-0-of": "x"})
    expect(page.locator("#effects-0-time")).to_be_hidden()
    page.locator("#formula").fill("Surv(x, y > 0) ~ y")
    expect(page.locator("#effects-0-time")).to_be_visible()
    expect(page.locator("#effects-0-level")).to_be_hidden()
    assert "rmst" in offered(page, "effects-0-scale")


def test_a_columns_button_writes_into_the_field_with_the_caret(page):
    upload(page, TWELVE)
    for name, text, expected in [
        ("subset", "1 < ", "1 < x"),
        ("effects-0-of", "g", "x"),
        ("compare", "y ~ g", "y ~ g + x"),
        ("seed", "1", "1"),
    ]:
        expect(page.locator("#formula")).to_have_value("")
        fill(page, {name: text})
        page.get_by_role("button", name="x", exact=True).click()
        expect(page.locator(f"#{name}")).to_have_value(expected)
    expect(page.locator("#formula")).to_have_value("x ~ ")


def test_run_with_no_network_keeps_the_form_and_says_so(page):
    upload(page, TWELVE)
    page.context.set_offline(True)
    run(page, "y ~ x", replicates="200", **{"show-0-name": "x", "show-0-label": "Size"})
    expect(page.get_by_text("could not be reached")).to_be_in_viewport()
    page.context.set_offline(False)
    page.get_by_role("button", name="Run").click()
    asked = request_of(page)
    assert asked["show"] == {"x": "Size"}
    assert not asked.keys() & {"model", "kind"}
