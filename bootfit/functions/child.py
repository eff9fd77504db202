"""The process that calls the functions. It imports little, so that it starts quickly."""

import inspect
import numbers
import os
import pickle
import pkgutil
import random
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd

from bootfit.arrays import Ints
from bootfit.functions.calls import Call, Raised, Values


@dataclass(frozen=True)
class Setup:
    frame: pd.DataFrame
    groups: Sequence[str]
    """The columns in which each copy of a cluster needs its own label."""
    targets: Mapping[str, str | bytes]
    """Each function's import path, or its pickle."""
    arguments: Mapping[str, Mapping[str, Any]]


def serve(connection: Connection, parent: int) -> None:
    """Answer a `Setup` with each function's parameters, and then each call with its values."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    try:
        setup: Setup = connection.recv()
        try:
            functions = {name: _load(target) for name, target in setup.targets.items()}
            parameters = {
                name: set(inspect.signature(function).parameters) for name, function in functions.items()
            }
        except Exception as error:
            connection.send(_raised(error))
            return
        connection.send(parameters)
        # Taking rows is quickest from a fresh copy, whose index is no range.
        frame = setup.frame.copy()
        if isinstance(frame.index, pd.RangeIndex):
            frame.index = pd.Index(frame.index.to_numpy(), name=frame.index.name)
        labels = {name: Labels(setup.frame[name]) for name in setup.groups}
        while True:
            name, calls = connection.recv()
            for call in calls:
                given = {**setup.arguments[name], **_extras(call, parameters[name])}
                connection.send(_answer(functions[name], _resample(frame, labels, call), given))
    except (EOFError, BrokenPipeError):
        return


class Labels:
    """A cluster's first copy keeps its label. Each later one gets a label that no other cluster has."""

    def __init__(self, column: pd.Series) -> None:
        self.codes, self.distinct = pd.factorize(column, use_na_sentinel=False)
        self.is_numeric = pd.api.types.is_any_real_numeric_dtype(self.distinct)
        self.known = self.distinct if self.is_numeric else self.distinct.astype(str)

    def of(self, rows: Ints, copies: Ints) -> pd.Index:
        count = len(self.distinct)
        while (made := len(self.known) // count) <= copies.max():
            if self.is_numeric:
                more = pd.Index(np.arange(1, count + 1) + np.nanmax(self.known.to_numpy()).item())
            else:
                more = self.known[:count] + f" (copy {made + 1})"
            self.known = self.known.append(more)
        return self.known.take(copies * count + self.codes[rows])


def _resample(frame: pd.DataFrame, labels: Mapping[str, Labels], call: Call) -> pd.DataFrame:
    resample = frame.take(call.rows)
    if call.copies is not None:
        for name, column in labels.items():
            resample[name] = column.of(call.rows, call.copies)
    return resample


def _extras(call: Call, parameters: set[str]) -> dict[str, Any]:
    """The global generators are seeded too, so that no call depends on those before it."""
    seed = hash(tuple(call.seed)) % 2**32
    np.random.seed(seed)
    random.seed(seed)
    extras: dict[str, Any] = {} if call.weights is None else {"weights": call.weights}
    return extras | {"rng": np.random.default_rng(call.seed)} if "rng" in parameters else extras


def _answer(function: Callable[..., Any], frame: pd.DataFrame, given: Mapping[str, Any]) -> Values | Raised:
    try:
        return _values(function(frame, **given))
    except (Exception, SystemExit) as error:
        return _raised(error)


def _values(found: Any) -> Values:
    is_keyed = isinstance(found, Mapping | pd.Series)
    pairs = [(str(key), value) for key, value in found.items()] if is_keyed else [("", found)]
    for _, value in pairs:
        is_scalar = isinstance(value, np.ndarray) and value.size == 1
        if not (isinstance(value, numbers.Real | np.bool_) or is_scalar):
            raise TypeError(
                f"It must return a number, or a mapping or Series of them, not a {type(value).__name__}."
            )
    values = {key: float(np.asarray(value).item()) for key, value in pairs}
    if not values or len(values) < len(pairs):
        raise ValueError("It must return at least one number, and each under its own key.")
    return values


def _raised(error: BaseException) -> Raised:
    calls = traceback.extract_tb(error.__traceback__)
    stack = [(call.filename, call.lineno or 0, call.name) for call in calls if call.filename != __file__]
    return Raised(type(error).__name__, str(error)[:1000], stack)


def _load(target: str | bytes) -> Callable[..., Any]:
    """A pickle comes only from the Python session that started this process."""
    function: Callable[..., Any] = (
        pkgutil.resolve_name(target) if isinstance(target, str) else pickle.loads(target)
    )
    return function


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)
