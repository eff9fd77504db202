"""A named dataset's reading options carry over to its next version."""

import io
import lzma
from pathlib import Path

import pandas as pd

from tests.store.stored.make import opened

TABLE = b"x,code\n1,007\n-999,7\n"


def missing(answer):
    return [column["missing"] for column in answer.json["columns"]]


def test_options_carry_over_through_versions_formats_and_appends(api):
    api.upload(table=TABLE, name="d", missing="-999", text="code")
    second = api.upload(table=b"x,code\n-999,1\n2,2\n", name="d")
    assert (missing(second), second.json["columns"][1]["type"]) == ([1, 0], "text")
    assert (second.json["options"]["missing"], second.json["encoding"]) == (["-999"], "utf-8")
    assert (
        "Read with missing: -999; text: code; encoding: utf-8."
        in api.get(f"/datasets/{second.json['id']}").text
    )
    api.post("/v1/datasets/d/rows", json=[{"x": 3, "code": "3"}])
    assert missing(api.upload(table=pd.DataFrame({"x": [-999, 1]}).to_parquet(), name="d")) == [1]
    assert missing(api.upload(table=TABLE, name="d", missing="NA")) == [0, 0]
    assert missing(api.upload(table=TABLE, name="other")) == [0, 0]


def test_an_option_that_no_longer_fits_the_file_does_not_spoil_it(api):
    first = "x;g\nSize;Kind\n1,500;Łódź\n".encode("iso8859-2")
    api.upload(table=first, name="d", decimal=",", encoding="iso8859-2", skip="1")
    assert api.upload(table=first, name="d").json["preview"] == [{"x": 1.5, "g": "Łódź"}]
    assert api.upload(table="x,g\n1.500,Łódź\n".encode(), name="d").json["preview"] == [
        {"x": 1.5, "g": "Łódź"}
    ]


def test_a_dataset_from_the_first_release_carries_its_options_over(tmp_path):
    stored = Path(__file__).parents[1] / "store" / "stored" / "interrupted" / "0.1.0.sqlite.xz"
    (tmp_path / "bootfit.sqlite").write_bytes(lzma.decompress(stored.read_bytes()))
    api, _ = opened(tmp_path)
    answer = api.post("/v1/datasets", data={"file": (io.BytesIO(TABLE), "t.csv"), "name": "survey"})
    assert (missing(answer), answer.json["options"]["missing"]) == ([1, 0], ["-999"])
