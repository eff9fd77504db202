"""The private files in BOOTFIT_HOME: the local key, and a record of where each `serve` is listening."""

import ipaddress
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def write_private(path: Path, text: str) -> None:
    """The file appears whole, and at no moment can another user read it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        partial.touch(0o600)
        partial.write_text(text)
        partial.replace(path)


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.key_file = self.folder / "local.key"

    def read_key(self) -> str | None:
        """None if the file is missing or damaged."""
        try:
            key = self.key_file.read_text("ascii").strip()
        except (OSError, UnicodeDecodeError):
            return None
        return key if key and key.isprintable() else None

    @contextmanager
    def recording(self, host: str, port: int) -> Iterator[None]:
        """Record that this process listens there. The system frees the lock however the process ends."""
        import fcntl  # Here and below, so that a client of another machine needs no Unix.

        record = self._record(host, port)
        write_private(record, "")
        with record.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                record.unlink(missing_ok=True)

    def is_serving(self, host: str, port: int) -> bool:
        """A record that nobody has locked was left by a crash, and anyone may have its port now."""
        try:
            with self._record(host, port).open() as file:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _record(self, host: str, port: int) -> Path:
        # Machines that share the folder do not share a loopback address.
        return self.folder / f"serving-{socket.gethostname()}-{host}-{port}.lock"
