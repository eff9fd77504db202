import base64
import json

import fakeredis
import pytest
from kombu.transport.redis import Channel

from bootfit.workers.broker import QUEUE, TASK, Bell
from tests.servers import eventually


@pytest.fixture
def server(monkeypatch):
    server = fakeredis.FakeServer()
    monkeypatch.setattr(Channel, "_create_client", lambda *_, **__: fakeredis.FakeRedis(server=server))
    return server


@pytest.fixture
def bell(server, request):
    """Celery shares connections by URL, so each test has its own."""
    return Bell(f"redis://127.0.0.1:1/{request.node.location[1]}")


def test_a_ring_is_one_task_with_no_arguments(server, bell):
    redis = fakeredis.FakeRedis(server=server)
    assert bell.is_silent()
    bell.ring()
    (message,) = map(json.loads, eventually(lambda: redis.lrange(QUEUE, 0, -1)))
    assert message["headers"]["task"] == TASK
    assert json.loads(base64.b64decode(message["body"]))[:2] == [[], {}]
    assert not bell.is_silent()
    redis.flushall()
    assert bell.is_silent()


def test_a_ring_to_a_dead_broker_is_dropped_and_the_next_gets_through(server, bell, caplog):
    server.connected = False
    bell.ring()
    eventually(lambda: "cannot be reached" in caplog.text)
    server.connected = True
    bell.ring()
    assert eventually(lambda: fakeredis.FakeRedis(server=server).llen(QUEUE)) == 1
