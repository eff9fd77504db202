"""What a user does in a browser."""

from pathlib import Path

from playwright.sync_api import expect

from bootfit import example

TWELVE = Path(__file__).parents[1] / "data" / "twelve.csv"


def upload(page, path=example.PATH, name=None):
    page.goto("/")
    file = {"name": name, "mimeType": "text/csv", "buffer": path.read_bytes()} if name else path
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator(".chips")).to_be_visible()


def fill(page, fields):
    """Each control is named as it is sent, and its fold is opened first."""
    for name, text in fields.items():
        control = page.locator(f"#{name}")
        is_a_choice = control.evaluate(
            "each => { each.closest('details')?.setAttribute('open', ''); return 'options' in each }"
        )
        (control.select_option if is_a_choice else control.fill)(text)


def run(page, formula, **fields):
    fill(page, {"formula": formula} | fields)
    page.get_by_role("button", name="Run").click()


def cells(page, caption):
    table = page.get_by_role("table", name=caption)
    expect(table).to_be_visible()
    return [row.get_by_role("cell").all_inner_texts() for row in table.locator("tbody tr").all()]
