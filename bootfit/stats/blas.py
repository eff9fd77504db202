"""Hold BLAS to one thread: the last bits of a product differ with its thread count."""

import threading
from contextlib import ContextDecorator, ExitStack

import scipy.special  # noqa: F401  (brings a second BLAS, which must be loaded before it can be found)
from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so it is lifted only when the last thread leaves.

    threadpoolctl lets only the thread that set a limit lift it, and ignores the others meanwhile. So whoever
    starts threads that compute holds the limit around them.
    """

    def __init__(self) -> None:
        self._libraries = ThreadpoolController()
        self._lock = threading.Lock()
        self._inside = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


one_thread = _OneThread()
