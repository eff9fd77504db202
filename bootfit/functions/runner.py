"""The processes of one job's functions: one for each thread that calls them."""

import linecache
import logging
import os
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pickle import PicklingError
from typing import Any

import cloudpickle
import pandas as pd
import psutil
from loky.backend.context import get_context

from bootfit.contract.spec import FunctionCall
from bootfit.errors import FunctionError
from bootfit.functions.calls import WORDS, Answer, Call, Failure, Raised
from bootfit.functions.child import Setup, serve
from bootfit.functions.named import entry_for
from bootfit.functions.waiting import waiting
from bootfit.settings import NamedFunction

log = logging.getLogger(__name__)

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IMPORT_SECONDS = 300


class Process:
    def __init__(self) -> None:
        context = get_context("loky")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, os.getpid()), env=_ONE_THREAD, daemon=True)
        self.process.start()
        theirs.close()
        self._handle = psutil.Process(self.process.pid)
        self.parameters: Mapping[str, set[str]] = {}

    def ask(self, message: object) -> None:
        """A process that has died shows it in its answer."""
        try:
            self.connection.send(message)
        except OSError:
            self.end()

    def answer(self, seconds: float | None) -> Any:
        try:
            if seconds is None or self.connection.poll(seconds):
                return self.connection.recv()
            failure = Failure.HUNG
        except (EOFError, OSError):
            failure = Failure.CRASHED
        self.end()
        return failure

    def end(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()
        self.process.join()


class Runner:
    def __init__(
        self,
        calls: Mapping[str, FunctionCall],
        named: Mapping[str, NamedFunction],
        frame: Callable[[], pd.DataFrame],
        groups: Sequence[str],
    ) -> None:
        """It starts no process until one is needed. `frame` makes the table that the functions get."""
        self.calls, self._frame, self._groups = calls, frame, groups
        self._named = named
        self._idle: list[Process] = []
        self._busy: set[Process] = set()
        self._lock = threading.Lock()
        self._keeps, self._stopped = True, False

    @cached_property
    def entries(self) -> dict[str, NamedFunction]:
        return {name: entry_for(call, self._named) for name, call in self.calls.items()}

    @cached_property
    def parameters(self) -> Mapping[str, set[str]]:
        with self._process() as process:
            return process.parameters

    def start(self, count: int) -> None:
        """Have that many processes do their imports together, and not each as it is first needed."""
        with self._lock:
            self._idle[:0] = [Process() for _ in range(count - len(self._idle))]

    def call(self, name: str, calls: Sequence[Call]) -> Iterator[Answer]:
        """After a crash or a hang, the other calls go to a new process."""
        done = 0
        while done < len(calls):
            answers: list[Answer] = []
            with self._process() as process, waiting():
                process.ask((name, calls[done:]))
                while done < len(calls) and not (answers and isinstance(answers[-1], Failure)):
                    answers.append(process.answer(self.entries[name].seconds))
                    done += 1
            yield from answers

    def explain(self, name: str, answer: Raised | Failure) -> str:
        """A server keeps the traceback for its log, as it may show the operator's code or another's data."""
        if isinstance(answer, Failure):
            return f"It {WORDS[answer]}."
        if callable(target := self.entries[name].target):
            return f"It raised {answer.kind}: {answer.message.rstrip('.')}.{_own_line(target, answer)}"
        calls = "".join(traceback.StackSummary.from_list([(*call, None) for call in answer.stack]).format())
        log.warning("The function %s failed:\n%s%s: %s", target, calls, answer.kind, answer.message)
        return f"It raised {answer.kind}; the worker's log has the details."

    def close(self, *, at_once: bool = False) -> None:
        with self._lock:
            self._keeps, self._stopped = False, self._stopped or at_once
            ending, self._idle = [*self._idle, *(self._busy if at_once else ())], []
        for process in ending:
            process.end()

    @cached_property
    def _setup(self) -> Setup:
        targets = {name: _packed(name, entry) for name, entry in self.entries.items()}
        arguments = {
            name: {key: _as_python(value) for key, value in (call.arguments or {}).items()}
            for name, call in self.calls.items()
        }
        return Setup(self._frame(), self._groups, targets, arguments)

    @contextmanager
    def _process(self) -> Iterator[Process]:
        setup = self._setup
        with self._lock:
            if self._stopped:
                raise FunctionError("The job was stopped.")
            process = self._idle.pop() if self._idle else Process()
            self._busy.add(process)
        is_sound = False
        try:
            if not process.parameters:
                self._set_up(process, setup)
            yield process
            is_sound = process.process.is_alive()
        finally:
            with self._lock:
                self._busy.discard(process)
                if is_sound := is_sound and self._keeps:
                    self._idle.append(process)
            if not is_sound:
                process.end()

    def _set_up(self, process: Process, setup: Setup) -> None:
        process.ask(setup)
        answer = process.answer(_IMPORT_SECONDS)
        if isinstance(answer, Raised | Failure):
            names = " or ".join(dict.fromkeys(call.function for call in self.calls.values()))
            cause = f"The function {names} could not be loaded."
            raise FunctionError(cause, hint=self.explain(next(iter(self.calls)), answer))
        process.parameters = answer


def _as_python(value: float | bool | str) -> float | bool | str:
    """A whole number may be meant as a count."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _own_line(function: Callable[..., Any], raised: Raised) -> str:
    """The other process has no source for a lambda or a notebook's function, and this one has."""
    if not raised.stack:
        return ""
    file, line, _ = raised.stack[0]
    if code := getattr(getattr(function, "func", function), "__code__", None):
        file = code.co_filename
    return f" That was at line {line} of {file}: {linecache.getline(file, line).strip()}".rstrip(": ")


def _packed(name: str, entry: NamedFunction) -> str | bytes:
    if isinstance(entry.target, str):
        return entry.target
    try:
        return bytes(cloudpickle.dumps(entry.target))
    except (TypeError, PicklingError) as error:
        cause = f"The function {name} cannot be sent to another process: {error}."
        raise FunctionError(cause, hint="Open any file or connection inside it.") from None
