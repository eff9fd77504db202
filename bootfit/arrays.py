"""Names for the kinds of array that the layers exchange, and how two groupings relate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]
"""Doubles or singles."""
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether rows that share a code of `inner` always share one of `outer`."""
    homes = np.empty(inner.max() + 1, outer.dtype)
    homes[inner] = outer
    return bool((homes[inner] == outer).all())


def renumbered(codes: Ints) -> Ints:
    """The same groups in the same order, numbered from 0 with no gaps."""
    return np.unique(codes, return_inverse=True)[1]
