"""Wait for tasks without ever waiting on a cluster that cannot finish them."""

import asyncio
import concurrent.futures
import queue
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from dask.delayed import Delayed
from dask.utils import key_split
from distributed import Client, Future, KilledWorker

from swarm_core.errors import SwarmError

_CHECK_SECONDS = 0.2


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
        with closing(Stream(self)) as stream:
            for future in futures:
                stream.follow(future, fetch=False)
            while stream.awaited:
                yield from (future for future, _ in stream.finished())

    @contextmanager
    def stream(self) -> Iterator["Stream"]:
        """For tasks that arise one from another. Those unfinished at the end are cancelled."""
        with closing(Stream(self)) as stream:
            try:
                yield stream
            finally:
                if self.client.status == "running":
                    for future in stream.awaited:
                        future.release()
                    # Let the releases through, so that later tasks can use the same keys afresh.
                    self.client.sync(asyncio.sleep, 0, callback_timeout=5)


class Stream:
    """Tasks that are under way."""

    def __init__(self, session: Session) -> None:
        session.check()
        self._session = session
        self.awaited: dict[Future[Any], concurrent.futures.Future[None]] = {}
        self._arrivals = queue.SimpleQueue[tuple[Future[Any], Any, Exception | None]]()

    def submit(self, task: Delayed, priority: int = 0) -> None:
        # With no timeout, tasks of one priority start in the order in which they came.
        options = {"optimize_graph": False, "priority": priority, "fifo_timeout": 0}
        self.follow(self._session.client.compute(task, **options), fetch=True)

    def arrived(self) -> Iterator[tuple[str, Any]]:
        """The keys and results of those that finish within a moment. A failure is raised."""
        for future, result in self.finished():
            try:
                if future.status == "error":
                    future.result()
            finally:
                future.release()  # or losing its worker would compute it again
            yield str(future.key), result

    def follow(self, future: Future[Any], *, fetch: bool) -> None:
        # Results are fetched on the client's loop: a fetch blocks while its worker is replaced.
        async def arrive() -> None:
            try:
                failed = await future.exception() is not None
                self._arrivals.put((future, await future if fetch and not failed else None, None))
            except Exception as error:
                self._arrivals.put((future, None, error))

        loop: Any = self._session.client.loop
        self.awaited[future] = asyncio.run_coroutine_threadsafe(arrive(), loop.asyncio_loop)

    def finished(self) -> Iterator[tuple[Future[Any], Any]]:
        arrivals = []
        with suppress(queue.Empty):
            arrivals.append(self._arrivals.get(timeout=_CHECK_SECONDS))
            while True:
                arrivals.append(self._arrivals.get_nowait())
        self._session.check()
        for future, result, error in arrivals:
            _refuse_if_abandoned(future)
            if error:
                raise error
            del self.awaited[future]
            yield future, result

    def close(self) -> None:
        for following in self.awaited.values():
            with suppress(RuntimeError):  # the loop has closed
                following.cancel()


def _refuse_if_abandoned(future: Future[Any]) -> None:
    if future.cancelled():
        raise SwarmError(f"task {key_split(future.key)} was cancelled on the Dask scheduler")
    if future.status == "error" and isinstance(error := future.exception(), KilledWorker):
        raise SwarmError(
            f"workers keep dying while running task {key_split(error.task)}; see their logs"
        )
