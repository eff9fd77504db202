import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.servers", "tests.receiver"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """Other people's datasets, which the project may check against but not ship."""
    folder = Path(os.environ.get("REFERENCE_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the public reference datasets are not present; REFERENCE_DATA names their folder")
    return folder
