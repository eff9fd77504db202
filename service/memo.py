"""Answers that never change, kept so that each is computed once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary


class Memo:
    """Past `most_bytes`, the least recently used are dropped. The caller checks who may see an answer."""

    def __init__(self, most_bytes: int = 2**26) -> None:
        self._answers: OrderedDict[Hashable, bytes] = OrderedDict()
        self._computing: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._room, self._lock = most_bytes, threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], bytes]) -> bytes:
        with self._lock:
            turn = self._computing.setdefault(key, threading.Lock())
        with turn:
            answer = self._answers.get(key) or compute()
            with self._lock:
                self._room += len(self._answers.pop(key, b"")) - len(answer)
                self._answers[key] = answer
                while self._room < 0:
                    self._room += len(self._answers.popitem(last=False)[1])
        return answer
