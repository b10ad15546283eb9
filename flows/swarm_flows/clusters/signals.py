"""Turn the signals that end a run into an exception, so that the cluster is always cleared away."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_DEFAULTS = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGHUP: signal.SIG_DFL,
}


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, SIGTERM or a closed terminal. A shell reports it as 128 + `signal_number`."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


@contextmanager
def interruptible() -> Iterator[tuple[ExitStack, Callable[[], None]]]:
    """A stack that signals unwind, and whose unwinding no signal cuts short.

    It comes with a check that raises again, since Python drops an exception that lands in a
    finaliser. Signals that the program ignores or handles itself are left alone.
    """
    received: list[int] = []
    unwinding = False

    def check() -> None:
        if received:
            raise Interrupted(received[0])

    def interrupt(number: int, _: FrameType | None) -> None:
        received.append(number)
        if not unwinding:
            check()

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number, default in _DEFAULTS.items():
                if signal.getsignal(number) == default:
                    handlers.callback(signal.signal, number, default)
                    signal.signal(number, interrupt)
        with ExitStack() as stack:
            try:
                yield stack, check
            finally:
                unwinding = True
    check()
