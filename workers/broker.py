"""Celery carries wake-ups and nothing else: a message has no arguments, and losing one loses no work."""

import logging
import os
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

from celery import Celery

log = logging.getLogger(__name__)

IN_PROCESS = "memory://localhost"
QUEUE = "bootfit"
TASK = "bootfit.drain"
POLL_SECONDS = 0.01
PASSWORD_VARIABLE = "BOOTFIT_BROKER_PASSWORD"


class Bell:
    """Publishes with short timeouts and no retry. A ring that fails is made up for by a sweeper."""

    def __init__(self, url: str) -> None:
        timeouts = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
        self._app = _celery(url, broker_transport_options=timeouts, task_publish_retry=False)
        self._wanted = threading.Event()
        threading.Thread(target=self._publish_forever, name="bell", daemon=True).start()

    def ring(self) -> None:
        """Returns at once, whatever the broker's state. Rings that come together are sent as one."""
        self._wanted.set()

    def is_silent(self) -> bool:
        with self._app.pool.acquire(block=True) as connection:
            try:
                return not connection.default_channel.queue_declare(QUEUE).message_count
            except Exception:
                connection.collect()
                raise

    def _publish_forever(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                self._app.send_task(TASK, ignore_result=True)
            except Exception as error:
                log.warning("The broker cannot be reached, and jobs will wait for it: %s", error)


def consume(url: str, concurrency: int, task: Callable[[], None]) -> None:
    """Call `task` on one of `concurrency` threads for each ring, until the process ends."""
    in_process = url == IN_PROCESS
    app = _celery(
        url,
        task_acks_late=True,
        # Celery acknowledges from its event loop, which on memory:// sleeps for 2 s at a time. A limit
        # on unacknowledged messages would stall it for that long, and has no other worker to be fair to.
        worker_prefetch_multiplier=0 if in_process else 1,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # On Redis, a worker with no remote control, or with a socket timeout, hangs after Redis restarts.
        worker_enable_remote_control=not in_process,
    )
    app.task(name=TASK, shared=False)(task)
    # The pool's threads look the task up in the default app.
    app.set_default()
    quiet = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
    worker = app.WorkController(pool_cls="threads", concurrency=concurrency, **quiet)
    if not in_process:
        # A thread's acknowledgement does not wake the event loop either, so a timer does.
        worker.timer.call_repeatedly(POLL_SECONDS, lambda: None)
    worker.start()


def is_consumed_here(url: str) -> bool:
    """Whether a worker on this host answers through the broker: a container's health check."""
    return bool(_celery(url).control.ping([f"celery@{socket.gethostname()}"], timeout=5))


def _celery(url: str, **options: Any) -> Celery:
    app = Celery("bootfit", set_as_current=False)
    # Unlike `broker_url`, these two are not overridden by another program's CELERY_BROKER_URL.
    app.conf.update(broker_read_url=url, broker_write_url=url)
    app.conf.broker_password = os.environ.get(PASSWORD_VARIABLE) or None
    if url.startswith("rediss://"):
        # Without this, kombu verifies nothing. A URL's ssl_* options replace it, and for any that
        # they leave out, redis-py verifies the certificate and the host name.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    if url == IN_PROCESS:
        app.conf.broker_transport = "bootfit.workers.in_process:Transport"
    app.conf.update(task_default_queue=QUEUE, task_ignore_result=True, **options)
    return app
