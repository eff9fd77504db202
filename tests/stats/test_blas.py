from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from bootfit.stats.blas import one_thread


@one_thread
def thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_every_thread_in_turn_gets_one_blas_thread():
    with ThreadPoolExecutor(1) as pool:
        assert [thread_counts(), pool.submit(thread_counts).result(), thread_counts()] == [{1}] * 3
