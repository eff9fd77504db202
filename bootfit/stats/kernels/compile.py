"""How the inner loops are compiled and cached, and a few machine operations that numba lacks."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from llvmlite import ir
from numba.core import caching, event
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """It is empty if it cannot be written to, and every process then compiles for itself."""
    # numba's cache misses an edit to a callee in another file, so its folder is named for all the sources.
    kernels = Path(__file__).parent
    models = (path.read_bytes() for path in sorted((kernels.parent / "models").glob("*.py")))
    families = (source for source in models if b"@inlined" in source)
    sources = b"".join([*(path.read_bytes() for path in sorted(kernels.glob("*.py"))), *families])
    try:
        folder = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("bootfit"))
        folder /= hashlib.sha256(sources).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # The second is for a user with no home.
        return ""
    return str(folder)


_CACHE = _cache_folder()


class _FilesByKey(caching.IndexDataCacheFile):  # type: ignore[misc]
    """numba gives a signature's code the next free number, with no lock. Two processes may take the same
    one, and a later process then runs one signature's code on another's arguments.

    Here a file is named for its signature. A race can only drop an entry, which is then compiled again.
    """

    def save(self, key: object, data: object) -> None:
        digest = hashlib.sha256(self._dump((self._version, key))).digest()
        name = self._data_name(int.from_bytes(digest[:8]))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


def kernel(function: Function) -> Function:
    """Compile without the GIL. Never with `parallel=True`, which is unsafe under threads.

    Every NumPy function that a kernel calls is compiled with it, and a first job waits for that. So the
    kernels that most jobs need are plain loops, and their callers allocate.
    """
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        compiled = numba.njit(function, cache=bool(_CACHE), **options)
    finally:
        numba.config.CACHE_DIR = theirs
    if _CACHE and not numba.config.DISABLE_JIT:
        compiled._cache._cache_file.__class__ = _FilesByKey
    return cast(Function, compiled)


def keeps_kernels() -> bool:
    """Say whether one process's compiling serves the next."""
    return bool(_CACHE)


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, action: Callable[[], object]) -> None:
        self._actions = [action]

    def on_start(self, _event: event.Event) -> None:
        while self._actions:
            self._actions.pop()()

    def on_end(self, _event: event.Event) -> None:
        pass


def on_first_compile(action: Callable[[], object]) -> AbstractContextManager[object]:
    """Within it, `action` is called as the first kernel that is not in the cache starts to be compiled."""
    return cast(
        AbstractContextManager[object], event.install_listener("numba:compile", _FirstCompile(action))
    )


def subroutine(function: Function) -> Function:
    """Compile only for the kernels that call it. That is quicker, as it needs no entry from Python."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile into every kernel that calls it, so that a loop around the call can vectorise."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def polynomial(coefficients: Sequence[float]) -> Any:
    """A compiled function with these coefficients, the constant first. Horner's rule, with no loop."""

    def typed(_context: Any, value: Any) -> Any:
        def emit(_target: Any, builder: Any, _signature: Any, operands: Any) -> Any:
            total, *others = (ir.DoubleType()(term) for term in reversed(coefficients))
            for coefficient in others:
                total = builder.fma(total, operands[0], coefficient)
            return total

        return numba.float64(numba.float64), emit

    return intrinsic(typed)


def _multiply_high(_context: Any, left: Any, right: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(operand, wide) for operand in operands))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return numba.uint64(numba.uint64, numba.uint64), emit


def _fused_multiply_add(_context: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return builder.fma(*operands)

    return numba.float64(numba.float64, numba.float64, numba.float64), emit


multiply_high = intrinsic(_multiply_high)
"""The upper 64 bits of the product of two 64-bit words."""
fused_multiply_add = intrinsic(_fused_multiply_add)
"""left * right + addend, rounded once."""
