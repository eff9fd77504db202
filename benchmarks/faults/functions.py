"""The functions that the trial's operator names."""

import os
import signal
import time
from typing import Any

ROWS = 30
SLOW_SECONDS = 5
"""Each restart spends it again, out of the 20 s that a job may take here."""
NAMED = {
    name: {"import": f"{__name__}:{name}", "workspaces": ["initial"]}
    for name in ("slow_to_start", "crashes", "crashes_rarely")
}


def slow_to_start(frame: Any) -> float:
    """Every computing process begins with the whole table."""
    if len(frame) == ROWS and frame.y.is_unique:
        time.sleep(SLOW_SECONDS)
    return float(frame.y.mean())


def crashes(_frame: Any) -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def crashes_rarely(frame: Any) -> float:
    if (frame.y == 0).sum() == 4:
        crashes(frame)
    return float(frame.y.mean())
