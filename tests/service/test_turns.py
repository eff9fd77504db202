import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug import Client, Response

from bootfit.service.turns import Turns


def meet(count, path, patience, seconds):
    """Whether `count` requests are ever inside the application together."""
    together = threading.Barrier(count)

    def app(environ, start_response):
        try:
            together.wait(seconds)
        except threading.BrokenBarrierError:
            return Response("apart")(environ, start_response)
        return Response("together")(environ, start_response)

    turns = Turns(app, patience)
    with ThreadPoolExecutor(count) as pool:
        return set(pool.map(lambda _: Client(turns).get(path).text, range(count))) == {"together"}


def test_polls_go_two_at_a_time():
    assert meet(2, "/v1/jobs/job_1", 60, 30)
    assert not meet(3, "/v1/jobs/job_1", 60, 0.3)


def test_stuck_polls_do_not_hold_up_the_rest():
    assert meet(5, "/v1/jobs/job_1", 0.01, 30)


@pytest.mark.parametrize("path", ["/v1/jobs/job_1?wait=60", "/v1/jobs/job_1/replicates.csv", "/healthz"])
def test_other_requests_take_no_turn(path):
    assert meet(5, path, 60, 30)
