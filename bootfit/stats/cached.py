"""A lazy attribute that threads share.

Python 3.11's `cached_property` has one lock for all instances, so a large job's would hold up a small one's.
"""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, _owner: object = None) -> Value:
        if instance is None:  # as when a class is inspected
            return self  # type: ignore[return-value]
        name, known = self._compute.__name__, vars(instance)
        with known.setdefault(f"lock of {name}", threading.Lock()):
            if name not in known:
                known[name] = self._compute(instance)
        value: Value = known[name]
        return value
