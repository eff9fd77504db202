from tests.dashboard.firefox import firefox

DROP = """{
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(%s)], "book.xlsx"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
ENTER = "\ue007"


def test_a_dropped_workbook_added_rows_a_refusal_and_back(running, workbook, tmp_path):
    with firefox(tmp_path / "profile") as tab:
        tab.go_to(running.address)
        tab.click("#key")
        tab.type(running.key + ENTER)
        tab.find(".drop input")
        tab.evaluate(DROP % list(workbook.read_bytes()))
        tab.click("[name=picked_sheet]:last-child")
        tab.click(".chips [value=second]")
        tab.click(".chips [value=x]")
        assert tab.read("#formula", "value") == "second ~ x"
        assert tab.read(".field:has(#quantile)", "hidden")
        tab.click("details:has(#derived) summary")
        tab.click("#derived [name=more]")
        tab.type(f"twice{ENTER}")
        tab.find("#derived-1-expression[aria-invalid]")
        tab.type(f"2 * x{ENTER}")
        tab.find(".status.succeeded")
        assert "twice" in tab.read("main", "innerText")
        tab.back()
        assert tab.read("details[open] #derived-1-expression", "value") == "2 * x"
        tab.back()
        assert tab.read(".drop input", "value") == ""
