"""One driver to a store. The kernel holds the lock, so a dead driver's is gone with it."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from swarm_core.errors import InputError
from swarm_flows.store.receipts import BOOKS


@contextmanager
def locked(store: Path) -> Iterator[None]:
    with (store / BOOKS / "lock").open("a+") as file:
        # `inspect` holds the lock for an instant, so one failure proves nothing.
        for _ in range(10):
            if _acquire(file, fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
            raise _in_use(store)
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}")
        file.flush()
        yield


def holder(store: Path) -> str | None:
    """The live driver of a store, if it has one."""
    try:
        with (store / BOOKS / "lock").open() as file:
            return None if _acquire(file, fcntl.LOCK_SH) else file.read() or "another run"
    except FileNotFoundError:
        return None


def refuse_if_in_use(store: Path) -> None:
    if holder(store):
        raise _in_use(store)


def _in_use(store: Path) -> InputError:
    driver = holder(store) or "another run"
    return InputError(f"{store} is in use by {driver}; wait for it, or choose another --out")


def _acquire(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise InputError(
            f"cannot lock {file.name} ({error.strerror}); put --out on a file system with flock"
        ) from None
    return True
