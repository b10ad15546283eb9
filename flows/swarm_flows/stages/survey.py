"""Survey one point of a study. A slow model's pilot runs are shared among the workers."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from swarm_core.analysis import METHOD_VERSION, Analysis
from swarm_core.arrays import nested, section
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.pilot import Leg, Pilot
from swarm_core.sampling.settling import FEWEST_LEGS
from swarm_core.sampling.survey import Plan, Unsettled, longest_pilot
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.segments import in_segments
from swarm_flows.stages.tasks import Job, Strand, Task
from swarm_flows.store.receipts import BOOKS
from swarm_flows.store.shelf import Label, Shelf
from swarm_flows.study import MAP

PLANS = TypeAdapter[Plan | Unsettled](Plan | Unsettled)
URGENT = 2  # all else waits for a survey
QUICK_PILOT = 0.5  # seconds; sharing out a shorter one would gain nothing


@dataclass(frozen=True)
class Point:
    """One set of the model's parameters. Its work does not depend on its place in a sweep."""

    job: Job
    changes: dict[str, Any]
    effort: Effort

    @classmethod
    def all_of(cls, job: Job) -> list["Point"]:
        points = job.study.points
        effort = job.study.config.coarse.effort(len(points))
        return [cls(job, changes, effort) for changes in points]

    def analysis(self) -> Analysis:
        study = self.job.study
        restriction = self.job.restriction(study.model(self.changes))
        return Analysis(restriction, self.effort, study.config.seed)

    @property
    def shelf(self) -> Shelf:
        study, effort = self.job.study, self.effort
        config = study.resolved()
        mapped = study.variable == MAP and (config[MAP], config["model"])
        return Shelf(self.job.store / BOOKS / "work").within(
            METHOD_VERSION,
            (study.source.digest, config["model"] | self.changes, config["seed"]),
            (study.variable, mapped),
            (effort.range, effort.depth, effort.passage, effort.walkers, effort.interval),
        )

    @property
    def title(self) -> str:
        """To begin a line about it with."""
        where = ", ".join(f"{name} = {value}" for name, value in self.changes.items())
        return where and f"At {where}, "

    @property
    def plan_name(self) -> str:
        return f"plan-{longest_pilot(self.effort)}"


@dataclass(frozen=True)
class Surveyed:
    plan: Plan | Unsettled
    seconds: float  # that the survey took
    pace: float  # seconds for a step of one walker

    @classmethod
    def of(cls, label: Label) -> "Surveyed":
        return cls(PLANS.validate_python(label["plan"]), label["seconds"], label["pace"])


class Survey:
    """The strands that survey one point."""

    def __init__(self, runner: Runner, point: Point) -> None:
        self.runner, self.point, self._shelf = runner, point, point.shelf
        self._labels = self._shelf.labels()
        self._shelf.folder.mkdir(parents=True, exist_ok=True)
        runner.expect("survey", 1, point.plan_name in self._labels)

    def plan(self) -> Strand[Surveyed]:
        point, labels = self.point, self._labels
        while point.plan_name not in labels:
            found = yield from self._task(point.plan_name, partial(_survey, point, labels))
            if "plan" in found:
                labels[point.plan_name] = found
                self.runner.completed("survey")
            else:
                yield [self._run_group(group, found["leg"]) for group in range(found["groups"])]
        return Surveyed.of(labels[point.plan_name])

    def creep(self, plan: Plan) -> Strand[float]:
        """Only the verdict needs it, so it is found while the populations run."""
        name, labels = f"creep-{self.point.plan_name}", self._labels
        if name not in labels:
            work = partial(_creep, self.point, plan, labels, name)
            labels[name] = yield from self._task(name, work)
        self.drop_pilot()
        return float(labels[name]["creep"])

    def drop_pilot(self) -> None:
        for name in [name for name in self._labels if name.startswith("pilot")]:
            del self._labels[name]
            self._shelf.drop(name)

    def _task(self, name: str, work: Callable[[], Label]) -> Strand[Label]:
        return in_segments(Task("survey", work, URGENT), name, self._shelf, self._labels)

    def _run_group(self, group: int, leg: int) -> Strand[None]:
        task = partial(_run_legs, self.point, dict(self._labels), group, leg)
        made = yield Task("survey", task, URGENT)
        self._labels |= made


class _LegWanted(Exception):
    pass


class _StoredPilot(Pilot):
    """Reads the legs that are stored. Past its `deadline`, it asks for others to be run."""

    def __init__(self, point: Point, labels: dict[str, Label], deadline: float) -> None:
        analysis = point.analysis()
        super().__init__(analysis.restriction, analysis.effort, analysis.seed)
        self.analysis, self.shelf, self.labels = analysis, point.shelf, labels
        self.deadline = deadline

    def run(self, group: int, number: int) -> Leg:
        if (name := _leg_name(group, number)) in self.labels:
            with self.shelf.opened(name) as arrays:
                return section(arrays, "state"), arrays["q"]
        if time.monotonic() > self.deadline:
            raise _LegWanted(max(number, FEWEST_LEGS - 1))
        return super().run(group, number)


def _leg_name(group: int, leg: int) -> str:
    return f"pilot-{group}-{leg + 1}"


def _survey(point: Point, labels: dict[str, Label]) -> Label:
    """The plan, or else the leg that every group must run first."""
    start, legs = time.monotonic(), [by for name, by in labels.items() if "pilot" in name]
    paused = [by for by in labels.values() if by.get("paused") == point.plan_name]
    # A survey that was paused has had the legs that it needs, whether or not they were stored.
    deadline = math.inf if paused else start + QUICK_PILOT * (not legs)
    pilot = _StoredPilot(point, labels, deadline)
    try:
        plan = pilot.analysis.survey(pilot)
    except _LegWanted as wanted:
        return {"leg": wanted.args[0], "groups": pilot.groups}
    label = {
        "plan": asdict(plan),
        "seconds": time.monotonic() - start + sum(by["seconds"] for by in legs + paused),
        "pace": pilot.analysis.pace(plan) if isinstance(plan, Plan) else 0.0,
    }
    return point.shelf.put(point.plan_name, label)


def _run_legs(point: Point, labels: dict[str, Label], group: int, last: int) -> dict[str, Label]:
    pilot, made = _StoredPilot(point, labels, math.inf), {}
    for leg in range(-1, last + 1):
        if (name := _leg_name(group, leg)) not in labels:
            start = time.monotonic()
            state, q = pilot.of_group(group, leg)
            label = {"seconds": time.monotonic() - start}
            made[name] = pilot.shelf.put(name, label, nested(state=state) | {"q": q})
    return made


def _creep(point: Point, plan: Plan, labels: dict[str, Label], name: str) -> Label:
    pilot = _StoredPilot(point, labels, math.inf)
    return pilot.shelf.put(name, {"creep": pilot.analysis.creep(pilot, plan)})
