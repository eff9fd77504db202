"""What became of the calls of a job's functions."""

from collections import Counter

import numpy as np

from bootfit.contract.results import FunctionRun, Note
from bootfit.errors import FunctionError
from bootfit.functions.calls import WORDS, Failure
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.listing import Listing
from bootfit.stats.names import FAILURES, JACKKNIFE, REPLICATES
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.statistics.own import MOST_FAILED, OwnFunction
from bootfit.stats.statistics.statistic import Block


def conclude_functions(listing: Listing, chunks: Chunks, notes: list[Note]) -> dict[str, FunctionRun]:
    """Gives each its jackknife too. With `by`, a resample fails if it does in any group."""
    failed: dict[str, dict[int, tuple[Failure, OwnFunction]]] = {name: {} for name in listing.spec.functions}
    replicates = 0
    for place, function in enumerate(listing.functions):
        function.keep_jackknife(np.vstack([chunk[str(place)] for chunk in chunks.outputs(JACKKNIFE)]))
        codes = chunks.column(REPLICATES, FAILURES, place)
        replicates = len(codes)
        failed[function.name] |= {int(k): (Failure(int(codes[k])), function) for k in np.flatnonzero(codes)}
    runs = {}
    for name, call in listing.spec.functions.items():
        if failures := failed[name]:
            counts = Counter(failure for failure, _ in failures.values())
            how = " and ".join(f"{WORDS[failure]} in {count:,}" for failure, count in counts.most_common())
            cause = f"Of {replicates:,} resamples, the function {name} {how}."
            example = _first_error(listing, failures)
            if len(failures) > MOST_FAILED * replicates:
                raise FunctionError(f"{cause} At most {MOST_FAILED:.0%} may fail.", hint=example)
            message = f"{cause} They do not count, which can make an interval too narrow. {example}".strip()
            notes.append(Note(code="function_failed", message=message, term=name))
        runs[name] = FunctionRun(function=call.function, version=call.version, failures=len(failures))
    return runs


def _first_error(listing: Listing, failures: dict[int, tuple[Failure, OwnFunction]]) -> str:
    """Its text is not stored, so that call is made again."""
    for k, (failure, function) in sorted(failures.items()):
        if failure == Failure.RAISED:
            stream = open_streams(stream_key(listing.spec.seed or 0, REPLICATES), k, k + 1)
            (answer,) = function.calls(Block(listing.resampling, stream))
            return f"The first was replicate {k + 1}. {function.explain(answer)}"
    return ""
