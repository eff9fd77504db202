"""The size of a sparse matrix's Gram matrix, which is never held (Gustavson, 1978)."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def add_gram_squares(
    squares: Floats, values: Floats, columns: Ints, firsts: Ints, by_column: Ints, limits: Ints, zeros: Floats
) -> None:
    """Add the sum of the squared entries of U′U, for several U that have their non-zeros in the same places.

    `values` are entries by matrices, in order of row and then of column. `firsts` gives the first entry in
    an entry's row. `by_column` lists a column's entries, between its `limits`. `zeros` are columns by
    matrices.
    """
    for column in range(len(zeros)):
        for entry in by_column[limits[column] : limits[column + 1]]:
            entries = values[entry]
            for other in range(np.uint64(firsts[entry]), np.uint64(entry + 1)):
                place = np.uint64(columns[other])
                for k in range(len(entries)):
                    zeros[place, k] += entries[k] * values[other, k]
        for earlier in range(column + 1):
            times = 1.0 if earlier == column else 2.0
            for k in range(len(squares)):
                squares[k] += times * zeros[earlier, k] ** 2
                zeros[earlier, k] = 0.0
