"""The key that `serve` makes for itself, and the link that signs a browser in with it."""

import json
import os
import pty
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from bootfit.cli import main
from bootfit.home import Home
from bootfit.service.http.access import COOKIE
from bootfit.service.sign_in_links import LINK_SECONDS
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.keys import Keys
from tests.servers import KEY
from tests.service.test_access import routes, use


@pytest.fixture
def store_settings(tmp_path, monkeypatch, receiver):
    """The default access, with a hook and a source that are listed for another workspace."""
    monkeypatch.setenv("BOOTFIT_HOME", str(tmp_path))
    monkeypatch.setenv("BOOTFIT_HOOKS", receiver.setting("chat"))
    source = {"url": f"sqlite:///{tmp_path}/shop.db", "workspaces": ["team"]}
    monkeypatch.setenv("BOOTFIT_SOURCES", json.dumps({"shop": source}))
    return Settings(database_url=None, broker_url=None)


@pytest.fixture
def home(store_settings):
    return Home(store_settings.home)


@pytest.fixture
def key(api, database, home):
    use(api, key := Keys(database).ensure_local(home))
    return key


def run(*arguments):
    return CliRunner().invoke(main, ["keys", *arguments], catch_exceptions=False)


def status(api, key):
    return api.get("/v1/jobs", headers={"Authorization": f"Bearer {key}"}).status_code


def signed_in(api, key):
    browser = api.application.test_client()
    browser.post("/sign-in", data={"key": key})
    assert browser.get("/v1/jobs").status_code == 200
    return browser


def test_by_default_nothing_but_health_answers_without_a_key(api):
    assert {api.open(path, method=method).status_code for method, path in routes(api)} == {401}
    assert [api.get(path).status_code for path in ("/metrics", "/healthz", "/readyz")] == [401, 200, 503]
    assert "bootfit keys local" in api.get("/v1/jobs").json["detail"]
    assert "bootfit keys local" in api.get("/", follow_redirects=True).text


def test_the_local_key_is_private_and_lasts(api, database, home, key):
    assert home.key_file.stat().st_mode & 0o777 == 0o600
    assert key not in str(database.read(sa.text("SELECT * FROM keys")))
    home.key_file.chmod(0o644)
    assert run("local").stdout == f"{key}\n"
    assert home.key_file.stat().st_mode & 0o777 == 0o600
    assert api.get("/metrics", headers={"Host": "proxy.example.org", "Via": "1.1 proxy"}).status_code == 200


def test_services_that_start_together_agree_on_one_key(api, store_settings, home):
    databases = [Database(store_settings) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(lambda database: Keys(database).ensure_local(home), databases))
    for database in databases:
        database.engine.dispose()
    assert (home.read_key(), status(api, key)) == (key, 200)


@pytest.mark.parametrize("loss", ["deleted", "damaged", "revoked"])
def test_a_lost_key_is_replaced_and_its_browsers_are_signed_out(api, home, key, loss):
    job, browser = api.submit().location, signed_in(api, key)
    {
        "deleted": home.key_file.unlink,
        "damaged": lambda: home.key_file.write_bytes(b"\xff\0"),
        "revoked": lambda: run("revoke", "local"),
    }[loss]()
    use(api, run("local").stdout.strip())
    assert api.get(job).status_code == 200
    assert status(api, key) == browser.get(job).status_code == 401


@pytest.mark.parametrize("name", ["ours", "local", "initial"])
def test_the_operators_first_key_takes_over_and_ends_the_local_key(api, database, key, name):
    def offered():
        return [
            item["name"] for kind in ("hooks", "sources") for item in api.get(f"/v1/{kind}").json["items"]
        ]

    job, browser = api.submit().location, signed_in(api, key)
    assert offered() == ["chat", "shop"]
    if name == "initial":
        Keys(database).adopt(name, first := KEY)
    else:
        made = run("create", name)
        first = made.stdout.strip()
        assert "the local key no longer works" in made.stderr
    use(api, first)
    assert (api.get(job).status_code, offered()) == (200, [])
    assert status(api, key) == browser.get(job).status_code == 401
    run("revoke", name)
    assert (run("local").exit_code, status(api, key)) == (1, 401)


def test_asking_for_the_key_in_the_wrong_home_makes_none(home):
    refused = run("local")
    assert (refused.exit_code, refused.stdout, home.read_key()) == (1, "", None)
    assert str(home.folder) in refused.stderr


def test_a_link_signs_in_one_browser_and_is_no_key_or_cookie(api, key):
    token = api.application.extensions["bootfit"].sign_in_links.issue(key)
    link = f"/sign-in?next=/jobs&token={token}"
    first, second = (api.application.test_client() for _ in range(2))
    second.set_cookie(COOKIE, token)
    second.head(link)
    assert status(api, token) == second.get("/v1/jobs").status_code == 401
    assert [first.get(link).location for _ in range(2)] == ["/jobs", "/jobs"]
    assert "has been used" in second.get(link).text
    assert [browser.get("/v1/jobs").status_code for browser in (first, second)] == [200, 401]
    assert second.post(link, data={"key": key}).location == "/jobs"


@pytest.mark.parametrize("ending", ["expiry", "takeover"])
def test_an_unused_link_ends(api, key, monkeypatch, ending):
    token = api.application.extensions["bootfit"].sign_in_links.issue(key)
    if ending == "expiry":
        later = time.time() + LINK_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
    else:
        run("create", "team")
    assert api.application.test_client().get(f"/sign-in?token={token}").status_code == 403


def test_a_terminal_gets_the_link_and_the_log_no_secret(commands):
    screen, terminal = pty.openpty()
    process = commands.start("serve", "--port", "0", stdout=terminal)
    os.close(terminal)
    with os.fdopen(screen) as lines:
        link = next(line.strip() for line in lines if "token=" in line)
        with httpx.Client(follow_redirects=True, trust_env=False) as browser:
            assert "Drop a file" in browser.get(link).text
        process.terminate()
        process.wait()
    assert commands.key not in link + process.output()
    assert link.partition("token=")[2] not in process.output()


def test_other_output_gets_only_the_name_of_a_private_page_that_goes_with_the_service(commands):
    process, _ = commands.serve()
    page = Path(re.search(r"file://(\S+)", process.output())[1])
    assert page.stat().st_mode & 0o777 == 0o600
    token = re.search(r"token=(\w+)", page.read_text())[1]
    process.terminate()
    process.wait()
    assert token not in process.output()
    assert commands.key not in process.output()
    assert [path.name for path in page.parent.iterdir() if "sqlite" not in path.name] == ["local.key"]


@pytest.mark.parametrize(
    ("host", "settings"),
    [
        ("0.0.0.0", {}),
        ("0.0.0.0", {"require_key": False}),
        ("127.0.0.1", {"database_url": "sqlite:///bootfit.sqlite"}),
    ],
)
def test_any_other_deployment_needs_the_operators_key(commands, home, key, monkeypatch, host, settings):
    monkeypatch.chdir(home.folder)
    commands.settings |= {"home": home.folder, **settings}
    process = commands.start("serve", "--host", host, "--port", "0")
    assert process.wait(60) == 1
    assert "bootfit keys create" in process.output()


def test_a_service_may_be_keyless_until_the_operator_makes_a_key(commands):
    commands.settings["require_key"] = False
    _, client = commands.serve()
    assert (commands.key, client.get("/v1/jobs").status_code) == (None, 200)
    assert client.get("/v1/jobs", headers={"Host": "example.org"}).status_code == 403
    run("create", "team")
    assert client.get("/v1/jobs").status_code == 401
