from playwright.sync_api import expect

import bootfit
from bootfit import example

MODELS = {"a": "price ~ area", "b": "price ~ area + rooms", "c": "price ~ area + neighborhood"}


def finished(address, formula=None, **fields):
    with bootfit.Client(address) as client:
        job = client.submit(example.PATH, formula, replicates=50, seed=1, **fields)
        client.wait(job, progress=False)
    return f"/jobs/{job.id}"


def test_a_page_draws_one_plot_and_the_rest_when_they_are_opened(page, address):
    drawn = []
    page.on("request", lambda sent: "/plots/" in sent.url and drawn.append(sent.url.partition("/plots/")[2]))
    page.goto(finished(address, models=MODELS))
    page.get_by_text("More plots").click()
    page.get_by_text("Residuals: b").click()
    expect(page.get_by_alt_text("Residuals: b")).not_to_have_js_property("naturalWidth", 0)
    assert drawn == ["intervals.svg", "residuals.svg?model=b"]
    last = page.get_by_role("table", name="Coefficients").first.get_by_text("neighborhoodVeenker")
    expect(last).to_be_hidden()
    page.get_by_role("button", name="Show all 30 rows").click()
    expect(last).to_be_visible()


def test_on_a_phone_a_name_is_whole_and_its_interval_is_on_the_screen(visit, address):
    with visit(address, viewport={"width": 375, "height": 700}) as page:
        page.goto(finished(address, "price ~ neighborhood", show=["neighborhoodNorthridge_Heights"]))
        row = page.locator(".sheet tbody tr").first
        name, _, interval = (cell.bounding_box() for cell in row.get_by_role("cell").all()[:3])
        assert name["height"] < 30
        assert interval["x"] + interval["width"] <= 375
        page.get_by_role("link", name="more tables").click()
        expect(page.locator("#details")).to_be_visible()
