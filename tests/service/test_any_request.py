"""Requests made from the service's own schema. FUZZ_EXAMPLES asks for a longer run, on both databases."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

LONGER = int(os.environ.get("FUZZ_EXAMPLES", 0))
SPEC = {"dataset": "twelve", "formula": "y ~ x", "replicates": 20}


@pytest.mark.parametrize("store_settings", ["sqlite", "postgres"] if LONGER else ["sqlite"], indirect=True)
def test_no_request_gives_a_server_error(api):
    stored = {
        "datasets": api.upload(name="twelve").json["id"],
        "jobs": api.get(api.run()).json["id"],
        "schedules": api.post("/v1/schedules", json={"name": "n", "cron": "0 0 * * *", "spec": SPEC}).json[
            "id"
        ],
    }
    schema = schemathesis.openapi.from_wsgi("/openapi.json", api.application)
    operations = [found.ok() for found in schema.get_all_operations()]
    statuses = set()
    for operation in sorted(operations, key=lambda each: each.method.lower() == "delete"):
        # No worker is alive here, which /readyz reports as a 503.
        allowed = {503} if operation.path == "/readyz" else set()
        statuses |= fuzz(operation, stored, allowed)
    assert {200, 204, 404, 422} <= statuses


def fuzz(operation, stored, allowed):
    statuses = set()

    @settings(max_examples=LONGER or 8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.booleans())
    def check(case, exists):
        if exists:
            aim_at_what_is_stored(case, stored)
        answer = case.call()
        assert answer.status_code < 500 or answer.status_code in allowed, answer.text
        statuses.add(answer.status_code)

    check()
    return statuses


def aim_at_what_is_stored(case, stored):
    """A random name is only ever a 404, which would leave the rest of a route untried."""
    if "id" in (case.path_parameters or {}):
        case.path_parameters["id"] = stored[case.path.split("/")[2]]
    if isinstance(case.body, dict) and case.media_type == "application/json":
        for spec in (case.body, case.body.get("spec")):
            if isinstance(spec, dict) and "formula" in spec:
                spec |= {"dataset": "twelve", "formula": "y ~ x"}
