"""How many effects some factors have between them."""

from collections.abc import Sequence

import numpy as np

from bootfit.arrays import Ints


def effects_rank(factors: Sequence[Ints]) -> int:
    """Two factors lose an effect for each connected group of levels (Abowd, Creecy and Kramarz, 2002).

    A later factor loses the most that it does to any one before it. With three or more that can miss a
    redundancy, which leaves too few residual degrees of freedom and never too many.
    """
    numbered = [np.unique(codes, return_inverse=True)[1] for codes in factors]
    return sum(
        int(codes.max()) + 1 - max((_connected_groups(codes, each) for each in numbered[:place]), default=0)
        for place, codes in enumerate(numbered)
    )


def _connected_groups(one: Ints, other: Ints) -> int:
    from scipy.sparse import coo_array, csgraph

    size = one.max() + other.max() + 2
    links = coo_array((np.ones(len(one)), (one, one.max() + 1 + other)), shape=(size, size))
    return int(csgraph.connected_components(links, directed=False, return_labels=False))
