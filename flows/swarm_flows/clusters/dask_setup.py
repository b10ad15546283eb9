"""Dask's settings for the clusters that are started here: private, quiet and light."""

import logging
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import dask
from distributed import Worker

from swarm_core.errors import InputError

LOOPBACK = "127.0.0.1"
# Dask always opens an HTTP port, and on every interface unless it is given this.
_HTTP_ADDRESS = f"{LOOPBACK}:0"

_CONFIG = {
    # HTTP is not covered by TLS, so it serves nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask would count a cancelled job against its tasks; losses.py tells the causes apart.
    "distributed.scheduler.allowed-failures": sys.maxsize,
    "distributed.scheduler.work-stealing-interval": "100ms",
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.no-workers-timeout": None,
    "distributed.scheduler.contact-address": None,
    "distributed.worker.lifetime.duration": None,
    # Each of these timers takes the GIL from running tasks.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.diagnostics.nvml": False,
    "distributed.admin.large-graph-warning-threshold": "1TB",
}

WORKER_OPTIONS: dict[str, Any] = {
    # Dask pauses a worker near its limit, for ever if the memory is not Dask's to spill.
    "memory_limit": 0,
    "protocol": "tls",
}


class PromptWorker(Worker):
    """A worker with no HTTP port, which closes without waiting for its running task."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass

    async def close(self, *args: Any, **kwargs: Any) -> Any:
        kwargs["executor_wait"] = False
        return await super().close(*args, **kwargs)


def scheduler_options(dashboard: bool) -> dict[str, Any]:
    if dashboard and not find_spec("bokeh"):
        raise InputError('dashboard = true needs Bokeh: install "swarm-flows[dashboard]"')
    return {"dashboard": dashboard, "dashboard_address": _HTTP_ADDRESS}


def announce_dashboard(scheduler: Any, notify: Callable[[str], None]) -> None:
    notify(f"Dask dashboard: http://{LOOPBACK}:{scheduler.http_server.port}/status")


@contextmanager
def configured(*, dashboard: bool = False) -> Iterator[str]:
    """Apply the settings, and give the scratch folder that they name."""
    pages = {"distributed.scheduler.http.routes": ["distributed.http.statics"]} if dashboard else {}
    # Dask imports from its scratch folder, whose default any user of the machine could own.
    with (
        tempfile.TemporaryDirectory(prefix="swarm-flows-", ignore_cleanup_errors=True) as scratch,
        dask.config.set(_CONFIG | pages | {"temporary-directory": scratch}),
    ):
        yield scratch


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Dask's logs off the terminal: whatever ends a run is raised with its cause."""
    roots = ("distributed", "dask_jobqueue", "tornado", "asyncio", "bokeh")
    known = [name for name in list(logging.root.manager.loggerDict) if name.startswith(roots)]
    with ExitStack() as stack:
        for logger in map(logging.getLogger, {*roots, *known}):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield
