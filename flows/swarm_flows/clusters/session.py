"""Wait for tasks without ever waiting on a cluster that cannot finish them."""

import asyncio
import queue
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from dask.delayed import Delayed
from dask.utils import key_split
from distributed import Client, Future, KilledWorker

from swarm_core.errors import SwarmError

_CHECK_SECONDS = 0.2

Arrival = tuple[Future[Any], Any]


class Session:
    """A Dask client, which is never closed here, and checks that raise if its cluster fails."""

    def __init__(self, client: Client, *checks: Callable[[], None]) -> None:
        self.client = client
        self._checks = checks

    def check(self) -> None:
        """Raise SwarmError if the cluster can do no more work."""
        for check in self._checks:
            check()
        if self.client.status != "running":
            raise SwarmError("lost the Dask scheduler; run the same command again to resume")

    def completed(self, futures: Iterable[Future[Any]]) -> Generator[Future[Any]]:
        """Each future as it finishes. One whose task raised is yielded too."""
        with closing(self._arrivals(futures, fetch=False)) as arrivals:
            for future, _ in arrivals:
                yield future

    def run(self, tasks: Sequence[Delayed]) -> Generator[Any]:
        """Each task's result as it finishes. The first failure is raised and cancels the rest."""
        self.check()
        futures = self.client.compute(list(tasks), optimize_graph=False) if tasks else []
        try:
            with closing(self._arrivals(futures, fetch=True)) as arrivals:
                for future, result in arrivals:
                    if future.status == "error":
                        future.result()
                    future.release()  # or losing its worker would compute it again
                    yield result
        finally:
            if self.client.status == "running":
                for future in futures:
                    future.release()
                # Let the releases through, so that a later graph can use the same keys afresh.
                self.client.sync(asyncio.sleep, 0, callback_timeout=5)

    def _arrivals(self, futures: Iterable[Future[Any]], *, fetch: bool) -> Generator[Arrival]:
        self.check()
        awaited = list(futures)
        arrived: queue.SimpleQueue[tuple[Future[Any], Any, Exception | None]] = queue.SimpleQueue()

        # Results are fetched on the client's loop: a fetch blocks while its worker is replaced.
        async def follow(future: Future[Any]) -> None:
            try:
                failed = await future.exception() is not None
                arrived.put((future, await future if fetch and not failed else None, None))
            except Exception as error:
                arrived.put((future, None, error))

        async def follow_all() -> None:
            await asyncio.gather(*map(follow, awaited))

        loop: Any = self.client.loop
        following = asyncio.run_coroutine_threadsafe(follow_all(), loop.asyncio_loop)
        try:
            remaining = len(awaited)
            while remaining:
                try:
                    future, result, error = arrived.get(timeout=_CHECK_SECONDS)
                except queue.Empty:
                    self.check()
                    continue
                self.check()
                _refuse_if_abandoned(future)
                if error:
                    raise error
                remaining -= 1
                yield future, result
        finally:
            with suppress(RuntimeError):  # the loop has closed
                following.cancel()


def _refuse_if_abandoned(future: Future[Any]) -> None:
    if future.cancelled():
        raise SwarmError(f"task {key_split(future.key)} was cancelled on the Dask scheduler")
    if future.status == "error" and isinstance(error := future.exception(), KilledWorker):
        raise SwarmError(
            f"workers keep dying while running task {key_split(error.task)}; see their logs"
        )
