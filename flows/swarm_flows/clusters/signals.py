"""Turn the signals that end a run into an exception, so that the cluster is always cleared away."""

import signal
import sys
import threading
from collections.abc import Iterator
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


class Signals:
    """Holds signals back, since Dask cannot close what it has half started or half closed."""

    def __init__(self) -> None:
        self._received: int | None = None
        self._raising = False

    def check(self) -> None:
        """Raise for any signal so far. Python drops an exception that lands in a finaliser."""
        if self._received:
            raise Interrupted(self._received)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Signals that the program ignores or handles itself are left alone."""
        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number, default in _DEFAULTS.items():
                    if signal.getsignal(number) == default:
                        handlers.callback(signal.signal, number, default)
                        signal.signal(number, self._receive)
            try:
                yield
            except Exception:
                self.check()  # Ctrl-C reaches sbatch too, whose failure is then no news
                raise
        self.check()

    @contextmanager
    def raised(self) -> Iterator[None]:
        """Inside `held`, let signals through at once."""
        report = sys.unraisablehook

        def report_others(dropped: "sys.UnraisableHookArgs") -> None:
            if dropped.exc_type is not Interrupted:
                report(dropped)

        try:
            sys.unraisablehook, self._raising = report_others, True
            self.check()
            yield
        finally:
            self._raising, sys.unraisablehook = False, report

    def _receive(self, number: int, _: FrameType | None) -> None:
        self._received = number
        if self._raising:
            self.check()
