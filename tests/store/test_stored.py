import json
import lzma

import pytest

from bootfit import __version__
from tests.store.stored.make import FOLDER, opened

VERSIONS = sorted(path.stem for path in FOLDER.glob("*.json"))


def assert_holds(new, old):
    """A later version may add fields, and another CPU may round differently."""
    if isinstance(old, dict):
        for name in old:
            assert_holds(new[name], old[name])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, rel=1e-7, abs=1e-10) if isinstance(old, float) else old)


def test_a_released_version_has_a_stored_database():
    assert __version__ in VERSIONS or ".dev" in __version__


@pytest.mark.parametrize("version", VERSIONS)
def test_a_database_of_each_release_opens_whole(version, tmp_path):
    (tmp_path / "bootfit.sqlite").write_bytes(lzma.decompress((FOLDER / f"{version}.sqlite.xz").read_bytes()))
    answers, (api, work) = json.loads((FOLDER / f"{version}.json").read_text()), opened(tmp_path)
    for path, answer in answers.items():
        assert_holds(api.get(path).json or api.get(path).text, answer)
    queued, *_, first = (f"/v1/jobs/{job['id']}" for job in answers["/v1/jobs"]["items"])
    work()
    numbers = [
        {name: term[name] for name in term.keys() - {"reason"}} for term in answers[first]["result"]["terms"]
    ]
    assert_holds(api.get(queued).json["result"]["terms"], numbers)
    assert api.get(f"{first}/report.html").status_code == 200
