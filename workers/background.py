"""Compile the kernels that no job has needed yet, in a process that gives way to every other."""

import os
import runpy
import subprocess
import sys
import threading

# Its input is a pipe from the process that started it, and it ends when that closes.
_PROGRAM = "from bootfit.workers.background import main; main()"
_NICENESS = 19


def start_compiling() -> None:
    """A job never waits for it: what is not in the cache yet, the job compiles for itself."""
    process = subprocess.Popen([sys.executable, "-P", "-c", _PROGRAM], stdin=subprocess.PIPE)
    threading.Thread(target=process.wait, name="compiler", daemon=True).start()


def main() -> None:
    os.nice(_NICENESS)
    threading.Thread(target=end_with_parent, daemon=True).start()
    runpy.run_module("bootfit.precompile", run_name="__main__")


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
