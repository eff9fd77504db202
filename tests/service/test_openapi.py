import jsonschema_rs
import pytest

from bootfit.contract.spec import Spec
from bootfit.errors import SpecError


@pytest.fixture
def document(api):
    return api.get("/openapi.json").json


def test_the_version_is_one_that_client_generators_read(document):
    assert document["openapi"] == "3.1.0"


@pytest.mark.parametrize(
    "tests",
    [
        None,
        ["x = 0"],
        ["x = 0", {"hypothesis": "x = 1", "alternative": "less"}],
        [{"hypothesis": ["x = 0", "z = 0"], "method": "wild"}],
        "x = 0",
        {"hypothesis": "x = 0"},
        [["x = 0", "z = 0"]],
        [1],
    ],
)
def test_the_schema_allows_the_tests_that_a_spec_does(document, tests):
    fields = {"formula": "y ~ x + z", "tests": tests}
    schema = {"$ref": "#/components/schemas/Spec", "components": document["components"]}
    if jsonschema_rs.is_valid(schema, fields):
        Spec.parse(fields)
    else:
        with pytest.raises(SpecError):
            Spec.parse(fields)


def test_a_union_has_no_const_which_generated_clients_misread(document):
    replicates = document["components"]["schemas"]["Spec"]["properties"]["replicates"]
    assert {"type": "string", "enum": ["auto"]} in replicates["anyOf"]


def test_a_pages_next_is_a_valid_cursor(api, document):
    api.submit(seed=1)
    api.submit(seed=2)
    following = api.get("/v1/jobs?limit=1").json["next"]
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    parameters = [each for operation in operations for each in operation.get("parameters", ())]
    cursors = [each["schema"] for each in parameters if each["name"] == "cursor"]
    assert cursors
    assert all(jsonschema_rs.is_valid(schema, following) for schema in cursors)
