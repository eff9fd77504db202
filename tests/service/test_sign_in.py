import io
import re
import time

import pytest

from bootfit.service.app import PUBLIC
from bootfit.service.http.access import COOKIE
from bootfit.store.keys import SIGN_IN_SECONDS, Keys

HTML = {"Accept": "text/html"}
on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


def sign_in(api, key, **options):
    return api.post("/sign-in", data={"key": key}, **options)


def token(api):
    return re.search(r'name="csrf" value="(\w+)"', api.get("/").text)[1]


def pages(api, **ids):
    for rule in api.application.url_map.iter_rules():
        if rule.endpoint not in PUBLIC and not rule.rule.startswith(("/v1/", "/metrics")):
            path = rule.rule.replace("<id>", ids.get(rule.rule.split("/")[1], "none"))
            yield from ((method, path) for method in rule.methods - {"HEAD", "OPTIONS"})


def test_the_cookie_is_guarded_and_is_not_the_key(api, database):
    key = Keys(database).create("team")
    assert {api.open(path, method=way, headers=HTML).location[:8] for way, path in pages(api)} == {"/sign-in"}
    assert sign_in(api, key + "x").status_code == 403
    cookie = sign_in(api, key, headers={"Origin": "https://localhost"}).headers["Set-Cookie"]
    assert {"HttpOnly", "Secure", "SameSite=Lax"} <= set(cookie.split("; "))
    assert key not in cookie
    assert "'unsafe-inline'" not in api.get("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize("ending", ["sign out", "revoke", "expire"])
def test_a_sign_in_ends_even_for_a_copy_of_its_cookie(api, database, monkeypatch, ending):
    sign_in(api, Keys(database).create("team"))
    copy, later = api.get_cookie(COOKIE).value, time.time() + SIGN_IN_SECONDS + 1
    assert api.get("/v1/jobs").status_code == 200
    {
        "sign out": lambda: api.post("/sign-out"),
        "revoke": lambda: Keys(database).revoke("team"),
        "expire": lambda: monkeypatch.setattr(time, "time", lambda: later),
    }[ending]()
    api.set_cookie(COOKIE, copy)
    assert api.get("/v1/jobs").status_code == 401


@on_sqlite
def test_a_change_needs_the_token_of_this_sign_in(api, database):
    key = Keys(database).create("team")
    sign_in(api, key)
    stale = token(api)
    sign_in(api, key)
    for sent in ({}, {"csrf": stale}, {"csrf": "é"}):
        assert {api.post(path, data=sent).status_code for way, path in pages(api) if way == "POST"} == {403}
    assert api.submit().status_code == 403
    assert api.post("/example", data={"csrf": token(api)}).status_code == 303


@on_sqlite
@pytest.mark.parametrize("elsewhere", ["//example.org", "https://example.org", "/\\example.org", "/\t/a"])
def test_signing_in_leads_only_to_our_own_pages(api, database, elsewhere):
    key = Keys(database).create("team")
    assert sign_in(api, key, query_string={"next": elsewhere}).location == "/"
    assert sign_in(api, key, query_string={"next": "/jobs?cursor=3"}).location == "/jobs?cursor=3"


@on_sqlite
def test_pages_keep_to_their_workspace_and_a_read_only_key_gets_no_forms(api, database):
    ids = {"jobs": api.run().rpartition("/")[2], "datasets": api.upload(name="secret").json["id"]}
    plan = {"cron": "0 0 * * *", "spec": {"dataset": "secret", "formula": "y ~ x"}}
    ids["schedules"] = api.post("/v1/schedules", json=plan).json["id"]
    Keys(database).create("team")
    sign_in(api, Keys(database).create("wall", "team", read_only=True))
    for way, path in pages(api, **ids):
        answer = api.open(path, method=way, headers=HTML)
        assert (path, answer.status_code) == (path, 200 if way == "GET" else 403)
        assert 'name="csrf"' not in answer.text
    sign_in(api, Keys(database).create("theirs"))
    for way, path in pages(api, **ids):
        if any(each in path for each in ids.values()):
            answer = api.open(path, method=way, data={"csrf": token(api)})
            assert (path, answer.status_code) == (path, 404)


@on_sqlite
def test_a_second_file_of_one_name_is_not_a_version_of_the_first(api):
    for _ in range(2):
        api.post("/datasets", data={"file": (io.BytesIO(b"x,y\n1,2\n3,4\n"), "data.csv")})
    assert [each["name"] for each in api.get("/v1/datasets").json["items"]] == ["data (2)", "data"]
    assert "No file was chosen" in api.post("/datasets").text
