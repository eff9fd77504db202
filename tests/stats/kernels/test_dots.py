import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bootfit.stats.kernels.products import add_row_products, add_table

LENGTHS = st.sampled_from([1, 3, 7, 8, 9, 511, 512, 1021, 1030])


@given(rows=st.integers(1, 14), replicates=st.integers(1, 9), length=LENGTHS, single=st.booleans())
def test_every_shape_of_tile_gives_the_plain_product(rows, replicates, length, single):
    random = np.random.default_rng(length)
    columns, weights = random.normal(size=(rows, length + 5)), random.normal(size=(replicates, length))
    columns, weights = (each.astype(np.float32 if single else float) for each in (columns, weights))
    pairs, sums = random.integers(rows, size=(rows, 2)), np.ones((2, rows, replicates))
    table = columns[pairs[:, 0], 2:-3] * columns[pairs[:, 1], 2:-3]
    add_table(sums[0], columns[pairs[:, 0]] * columns[pairs[:, 1]], weights, 2)
    add_row_products(sums[1], columns, pairs, 2, weights)
    np.testing.assert_allclose(
        sums, [1 + table.astype(float) @ weights.T] * 2, atol=1e-4 if single else 1e-11
    )
