import io
import os
import subprocess
import sys

import pytest

from bootfit.settings import usable_cores

WITH_NO_CACHE = """
import bootfit.plots
from bootfit.stats.kernels.compile import kernel

def double(x):
    return 2 * x

assert kernel(double)(2) == 4
"""


def test_kernels_and_plots_need_no_writable_cache(tmp_path):
    # Not even root can make a folder inside a file. numba has no other place for the code of `python -c`.
    (blocked := tmp_path / "file").touch()
    names = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR")
    environment = os.environ | dict.fromkeys(names, str(blocked / "folder"))
    subprocess.run([sys.executable, "-c", WITH_NO_CACHE], env=environment, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
def test_the_usable_cores_are_within_the_cpu_quota(monkeypatch):
    usable_cores()  # Imports what it needs while `open` is real.
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        patch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max")
        patch.setattr("builtins.open", lambda _: io.StringIO("250000 100000"))
        cores = usable_cores()
    assert cores == 3
