"""When to call sbatch again after it has failed, and when to give up."""

import time
from collections.abc import Callable

from swarm_core.errors import SwarmError

# Seconds before each new attempt. With no job left, the run ends when they are used up.
_PAUSES_WITH_JOBS = (60, 120, 300, 600)
_PAUSES_WITH_NONE = (10, 30)


class Refusals:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._told = False
        self._with_jobs = self._with_none = 0
        self._next_attempt = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_attempt

    def retry_now(self) -> None:
        """A job has come or gone, so the answer may have changed."""
        self._next_attempt, self._with_none = 0.0, 0

    def record(self, error: SwarmError, jobs_left: int) -> None:
        if jobs_left:
            pause = _PAUSES_WITH_JOBS[min(self._with_jobs, len(_PAUSES_WITH_JOBS) - 1)]
            self._with_jobs += 1
        elif self._with_none < len(_PAUSES_WITH_NONE):
            pause = _PAUSES_WITH_NONE[self._with_none]
            self._with_none += 1
        else:
            raise not_submitted(error)
        self._next_attempt = time.monotonic() + pause
        if not self._told:
            self._told = True
            self._notify(f"Could not submit a worker job; going on, and trying later: {error}")


def not_submitted(error: SwarmError) -> SwarmError:
    return SwarmError(f"could not submit a worker job: {error}")
