"""One driver to a store. The kernel holds the lock, so a dead driver's is gone with it."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from swarm_core.errors import InputError
from swarm_flows.store.receipts import BOOKS

# A POSIX lock belongs to the process: it keeps none of its threads out, and is lost when any of
# them closes the file. So the stores that this process holds are never opened again.
_held: set[Path] = set()
_guard = threading.RLock()


@contextmanager
def locked(store: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with _guard:
            if store.resolve() in _held:
                raise _in_use(store)
            _held.add(store.resolve())
            stack.callback(_held.discard, store.resolve())
            file = stack.enter_context((store / BOOKS / "lock").open("a+"))
        # `inspect` holds the lock for an instant, so one failure proves nothing.
        for _ in range(10):
            if _acquire(file, fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
            stack.close()
            raise _in_use(store)
        file.truncate(0)
        file.write(_this_process())
        file.flush()
        yield


def holder(store: Path) -> str | None:
    """The live driver of a store, if it has one."""
    with _guard:
        if store.resolve() in _held:
            return _this_process()
        try:
            with (store / BOOKS / "lock").open() as file:
                return None if _acquire(file, fcntl.LOCK_SH) else file.read() or "another run"
        except FileNotFoundError:
            return None


def _this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def refuse_if_in_use(store: Path) -> None:
    if holder(store):
        raise _in_use(store)


def _in_use(store: Path) -> InputError:
    driver = holder(store) or "another run"
    return InputError(f"{store} is in use by {driver}; wait for it, or choose another --out")


def _acquire(file: IO[str], mode: int) -> bool:
    try:
        fcntl.lockf(file, mode | fcntl.LOCK_NB)  # on GPFS, flock would not reach other nodes
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        raise InputError(
            f"cannot lock {file.name} ({error.strerror}); put --out where POSIX locks work"
        ) from None
    return True
