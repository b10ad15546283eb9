"""Count a model's steps as they are taken, so that a slow model can be told from a hung one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[int], None]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda _steps: None)
current_listener = _listener.get


@contextmanager
def metered(listener: Listener) -> Iterator[None]:
    """Tell the `listener` of all that this thread steps, in steps of one replica."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
