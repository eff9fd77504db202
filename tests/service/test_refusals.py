import pytest

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


def detail(response):
    assert 400 <= response.status_code < 500
    assert response.mimetype == "application/problem+json"
    assert response.json["status"] == response.status_code
    return response.json["detail"]


@on_sqlite
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"formula": "y ~ xx"}, "Did you mean 'x'"),
        ({"formula": "y ~ x +"}, ""),
        ({"table": b""}, "empty"),
        ({"table": bytes(range(256)) * 8}, ""),
        ({"level": 95}, "0.95"),
        ({"replicate": 5}, "Did you mean 'replicates'"),
        ({"delimeter": ";"}, "Did you mean 'delimiter'"),
        ({"replicates": 10**30}, "BOOTFIT_MAX_REPLICATES"),
        ({"dataset": "homes"}, "not both"),
        ({"seed": [1, 2]}, "twice"),
        ({"name": "a\0b"}, "printable"),
    ],
)
def test_a_bad_submission_names_its_cause_and_stores_nothing(api, fields, words):
    assert words in detail(api.submit(**fields))
    assert api.get("/v1/datasets").json["items"] == api.get("/v1/jobs").json["items"] == []


@on_sqlite
@pytest.mark.parametrize(
    ("fields", "words"),
    [({"formula": "g ~ x"}, "4 levels"), ({"table": b"x,y\n1,2\n2,5\n"}, "degrees of freedom")],
)
def test_a_model_that_cannot_be_fitted_is_refused_or_fails(api, fields, words):
    response = api.submit(**fields)
    api.work()
    assert (
        words in (api.get(response.location).json["error"] if response.location else response.json)["detail"]
    )


@on_sqlite
def test_a_malformed_request_says_how_to_send_it(api):
    form = "multipart/form-data"
    assert "@" in detail(api.post("/v1/jobs", data={"file": "a.csv", "formula": "y ~ x"}, content_type=form))
    assert "@" in detail(api.post("/v1/datasets", json={}))
    assert "Content-Type" in detail(api.post("/v1/jobs", data={"formula": "y ~ x"}))
    assert "`dataset`" in detail(api.post("/v1/jobs", json={"formula": "y ~ x"}))
    for body in ("", "{", "[]", b"\xff"):
        assert "body" in detail(api.post("/v1/jobs", data=body, content_type="application/json"))
    for query in ("wait=-1", "wait=nan", "wait=soon", "seed=1"):
        assert query[:4] in detail(api.post(f"/v1/jobs?{query}", json={}))
    assert "cursor" in detail(api.get(f"/v1/jobs?cursor={10**30}"))
    assert detail(api.get("/v1/nothing"))
    assert "GET" in api.put("/v1/jobs").headers["Allow"]


def test_text_that_postgres_cannot_hold_is_never_a_500(api):
    dataset = api.upload().json["id"]
    for odd in ("%00", "%ED%A0%80"):
        for route in (f"/v1/jobs/{odd}", f"/v1/datasets/{odd}"):
            assert api.get(route).status_code == api.delete(route).status_code == 404
        assert api.post(f"/v1/jobs/{odd}/cancel").status_code == 404
    for odd in ("\\u0000", "\\ud800"):
        for field in ("dataset", "formula", "subset", "cluster", odd):
            body = f'{{"dataset": "{dataset}", "formula": "y ~ x", "{field}": "{odd}"}}'
            assert detail(api.post("/v1/jobs", data=body, content_type="application/json"))
        assert detail(api.upload(missing=f'["{odd}"]', encoding=f"{odd}\0"))
        assert api.upload(missing=f'["{odd}"]').status_code < 500
        assert detail(api.submit(intervals=f'["{odd}"]'))
    assert api.submit(headers={"Idempotency-Key": "\0" * 9000}).status_code == 202


@on_sqlite
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost.example.com"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_host_and_origin_are_served(api, headers, status):
    assert (
        api.get(
            "/v1/jobs", environ_overrides={f"HTTP_{k.upper()}": v for k, v in headers.items()}
        ).status_code
        == status
    )


def test_no_repeated_field_is_dropped(api):
    dataset = api.upload().json["id"]
    body = f'{{"dataset": "{dataset}", "formula": "y ~ x", "cluster": "g", "cluster": "x"}}'
    for refused in (
        api.submit(strata=["g", "x"]),
        api.submit(derived=['{"a": "x"}', '{"a": "2 * x"}']),
        api.post("/v1/jobs", data=body, content_type="application/json"),
        api.post(f"/datasets/{dataset}", data={"formula": "y ~ x", "strata": ["g", "x"]}),
        api.get("/v1/jobs?limit=1&limit=2"),
    ):
        assert refused.status_code == 422
        assert "given twice" in refused.json["detail"]
    assert api.get("/v1/jobs").json["items"] == []
    assert api.submit(intervals=["bca", "basic"]).json["spec"]["intervals"] == ["bca", "basic"]
