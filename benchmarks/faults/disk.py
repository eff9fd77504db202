"""A folder whose disk can be filled, without touching the machine's own."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


class Disk:
    """A tmpfs where this user may mount one. Elsewhere, the writers get a limit on the size of a file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=1g", "bootfit-faults", folder]
        self.mounted = subprocess.run(mount, capture_output=True).returncode == 0

    def close(self) -> None:
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    @contextmanager
    def full(self, writers: Iterable[int]) -> Iterator[None]:
        with self._ballast() if self.mounted else _no_large_files(list(writers)):
            yield

    @contextmanager
    def _ballast(self) -> Iterator[None]:
        ballast = self.folder / "ballast"
        with ballast.open("wb") as file, suppress(OSError):
            while free := shutil.disk_usage(self.folder).free:
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, min(free, 2**20))
        try:
            yield
        finally:
            ballast.unlink()


@contextmanager
def _no_large_files(pids: list[int]) -> Iterator[None]:
    _limit(pids, 2**16)
    try:
        yield
    finally:
        _limit(pids, psutil.RLIM_INFINITY)


def _limit(pids: list[int], size: int) -> None:
    for parent in map(psutil.Process, pids):
        for process in (parent, *parent.children()):
            # A process of another user, as Postgres is under root, may be out of reach.
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
