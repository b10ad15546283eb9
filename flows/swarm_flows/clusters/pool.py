"""The program that a worker job runs: one worker process for each core, restarted if it dies.

    python -m swarm_flows.clusters.pool TICKET

With "-" for TICKET it is read from standard input, and the pool ends when that closes.
Dask's nannies would double the processes, import every library once for each core, and run
the user's own script again.
"""

import asyncio
import faulthandler
import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

from distributed import Status, Worker

from swarm_flows.clusters.dask_setup import WORKER_OPTIONS, PromptWorker, configured
from swarm_flows.clusters.losses import cause_of_exit, worker_name
from swarm_flows.clusters.open_files import allow_open_files
from swarm_flows.clusters.ticket import Ticket

_REACH_SECONDS = 10
_REGISTER_SECONDS = 60


def main(source: str) -> None:
    # A job's id is never used again, and is known even if sbatch's answer was lost.
    name = "local" if source == "-" else os.environ["SWARM_FLOWS_JOB"]
    # On the driver's machine, whatever Dask would log is raised there with its cause.
    logging.getLogger("distributed").setLevel("CRITICAL" if source == "-" else "WARNING")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        ticket = Ticket.from_json(
            sys.stdin.readline() if source == "-" else Path(source).read_text()
        )
    except OSError as error:
        sys.exit(f"the driver has ended, or its log folder is not shared with this node: {error}")
    allow_open_files(ticket.workers)
    sys.path[:] = dict.fromkeys([*ticket.import_path, *sys.path])
    for module in ticket.preload:
        import_module(module)
    if "numba" in ticket.preload:  # or each worker would set it up, on its first task
        import_module("numba.core.registry").cpu_target.target_context.refresh()
    with tempfile.TemporaryDirectory(prefix="swarm-flows-", ignore_cleanup_errors=True) as scratch:
        try:
            _supervise(name, ticket, scratch, [sys.stdin] if source == "-" else [])
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            children = multiprocessing.active_children()
            for child in children:
                child.kill()
            for child in children:
                child.join()


def _supervise(name: str, ticket: Ticket, scratch: str, lifeline: list[Any]) -> None:
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    retire_at = time.time() + ticket.lifetime if ticket.lifetime else float("inf")
    running: dict[int, tuple[BaseProcess, Event, int, int]] = {}

    def start(slot: int, restarts: int, last_exit: int) -> None:
        try:
            host = ticket.reach(_REACH_SECONDS)
        except OSError as error:
            sys.exit(f"cannot connect to the scheduler at {ticket.address}: {error}")
        joined = context.Event()
        worker = worker_name(name, slot, restarts, last_exit)
        arguments = (worker, ticket, host, scratch, retire_at, joined)
        process = context.Process(target=_work, args=arguments)
        process.start()
        running[process.sentinel] = (process, joined, slot, restarts)

    for slot in range(ticket.workers):
        start(slot, 0, 0)
    while running:
        for ready in wait([*lifeline, *running]):
            if not isinstance(ready, int):
                return
            process, joined, slot, restarts = running.pop(ready)
            process.join()
            code = process.exitcode or 0
            cause = cause_of_exit(code)
            if not joined.is_set():
                sys.exit(f"a worker could not join the scheduler at {ticket.address}: {cause}")
            if code:
                print(f"worker {slot} died: {cause}", file=sys.stderr, flush=True)
            if code or time.time() < retire_at:
                start(slot, restarts + 1, code)


def _work(
    name: str, ticket: Ticket, host: str, scratch: str, retire_at: float, joined: Event
) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    faulthandler.enable(all_threads=False)
    threading.Thread(target=_die_with_pool, daemon=True).start()
    tempfile.tempdir = scratch

    async def serve() -> None:
        worker = await PromptWorker(
            ticket.address,
            name=name,
            nthreads=1,
            host=host,
            security=ticket.credentials.security(),
            death_timeout=_REGISTER_SECONDS,
            **WORKER_OPTIONS,
        )
        joined.set()
        try:
            await asyncio.wait_for(worker.finished(), retire_at - time.time())
        except TimeoutError:
            await _retire(worker)
        os._exit(0)  # a task may still be running in its thread

    with configured():
        asyncio.run(serve())


async def _retire(worker: Worker) -> None:
    """Finish the running task, which Dask's own lifetime would cut off, and hand over results."""
    if worker.status == Status.running:
        worker.status = Status.paused
    while worker.status == Status.paused and worker.state.executing:
        await asyncio.sleep(0.05)
    await asyncio.sleep(0.2)  # for the driver to fetch the last result
    await worker.close_gracefully()


def _die_with_pool() -> None:
    if pool := multiprocessing.parent_process():
        pool.join()
        os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
