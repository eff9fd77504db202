import io

import pandas as pd
import pytest

from bootfit import example
from tests.stats.twins import result

TABLE = b"".join(example.PATH.read_bytes().splitlines(keepends=True)[::15])


@pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "selection", "criterion": "bic"},
        {"kind": "validation", "holdout": "year_sold == 2010", "compare": "price ~ area"},
        {"kind": "validation", "model": "logistic", "formula": "central_air ~ year_built"},
    ],
)
def test_every_kind_gives_on_the_server_what_it_gives_in_process(api, fields):
    fields = {"formula": "price ~ area + rooms", "replicates": 200} | fields
    found = api.get(api.run(table=TABLE, **fields)).json["result"]
    assert found == result(pd.read_csv(io.BytesIO(TABLE)), **fields).model_dump(mode="json")
    assert found[fields["kind"]]


def test_a_dataset_is_described(api):
    api.upload(name="twelve")
    found = api.get("/v1/datasets/twelve/description").json
    assert (found["columns"][0]["mean"], found["columns"][2]["levels"]) == (6.5, dict.fromkeys("abcd", 3))
    assert found["correlations"]["columns"] == ["x", "y"]
