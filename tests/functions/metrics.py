"""Functions that an operator might name."""

import os
import time


def share(frame, cut=0.0):
    return (frame.y > cut).mean()


def broken(frame):
    return frame["a secret"]


def unruly(frame):
    """It crashes in a few resamples, and hangs in one or two."""
    copies = frame.index.value_counts()
    if copies.get(5) == 4:
        os._exit(1)
    if copies.get(3) == 5:
        time.sleep(600)
    return frame.y.mean()
