import importlib
import pkgutil
import subprocess
import sys

import psutil
from numba.core.dispatcher import Dispatcher

from bootfit import example
from bootfit.precompile import precompile
from bootfit.stats import kernels
from bootfit.stats.kernels import compile as compiling
from tests.servers import eventually

REPORT = "from tests.workers.test_compiling import never_compiled; print(never_compiled())"


def never_compiled():
    precompile()
    modules = (
        importlib.import_module(f"{kernels.__name__}.{each.name}")
        for each in pkgutil.iter_modules(kernels.__path__)
    )
    found = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    assert len(found) > 40
    return [each.__name__ for each in found if not each.signatures]


def test_precompiling_reaches_every_kernel():
    assert subprocess.check_output([sys.executable, "-c", REPORT], text=True) == "[]\n"


def test_a_first_fit_says_why_it_waits_and_a_second_does_not(commands, tmp_path):
    commands.environment["NUMBA_CACHE_DIR"] = str(tmp_path / "kernels")
    said = []
    for _ in range(2):
        process = commands.start("fit", example.PATH, "price ~ area", "--replicates", "10")
        assert process.wait() == 0
        said.append(process.output().count("Compiling"))
    assert said == [1, 0]


def test_a_server_compiles_at_the_lowest_priority_and_stops_that_when_it_ends(commands):
    commands.settings["precompile"] = True
    server, client = commands.serve()

    def compilers():
        return [each for each in psutil.Process(server.pid).children(recursive=True) if each.nice() == 19]

    eventually(compilers, 60)
    (compiler,) = compilers()
    compiler.suspend()
    job = client.post(
        "/v1/jobs?wait=60", files={"file": example.PATH.read_bytes()}, data={"formula": "price ~ area"}
    )
    compiler.resume()
    assert job.json()["status"] == "succeeded"
    server.kill()
    eventually(lambda: not compiler.is_running() or compiler.status() == psutil.STATUS_ZOMBIE, 60)


def test_two_processes_that_save_at_once_never_swap_their_code(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "_CACHE", str(tmp_path))
    first, second, later = (compiling.kernel(never_compiled)._cache._cache_file for _ in range(3))
    (tmp_path / first._cache_path).mkdir(exist_ok=True)
    save_data = first._save_data

    def overtaken(*arguments):
        second.save("floats", "code for floats")
        save_data(*arguments)

    # Both read the index while it was empty.
    first._load_index = second._load_index = dict
    first._save_data = overtaken
    first.save("integers", "code for integers")
    found = {key: later.load(key) for key in ("integers", "floats")}
    assert any(found.values())
    assert all(code in (None, f"code for {key}") for key, code in found.items())
