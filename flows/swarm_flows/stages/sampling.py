"""Grow one point's populations in segments, and burst from each as soon as it has states."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from swarm_core.analysis import with_bursts
from swarm_core.arrays import nested, section
from swarm_core.inference.tallies import Tallies
from swarm_core.sampling.bursts import Lifted, Piece
from swarm_core.sampling.growth import Growth, Reached, Spending
from swarm_core.sampling.sampler import in_halves, rung_tallies, sampling_cost
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.segments import LONGEST_SEGMENT, SHORTEST_SEGMENT, seconds_to_save
from swarm_flows.stages.survey import Point, Surveyed
from swarm_flows.stages.tasks import Strand, Task
from swarm_flows.store.shelf import Label, Shelf

BURST_SECONDS, AMPLE_BURST_TASKS = 2.0, 64  # a task's least length; tasks for each population
BEFORE_BURSTS = 1  # the priority of a population, whose segments cannot run side by side


@dataclass(frozen=True)
class Work:
    """What workers do for one point. Each method is a task."""

    point: Point
    growth: Growth
    shelf: Shelf

    @classmethod
    def of(cls, point: Point, growth: Growth) -> "Work":
        layout = growth.layout
        cells = asdict(layout.binning.cells)
        shelf = point.shelf.within(asdict(growth.plan), cells, layout.lags, layout.kept)
        return cls(point, growth, shelf)

    def sample(
        self, population: int, last: Label | None, rung: int, lifting: bool
    ) -> dict[str, Label]:
        """One segment toward that rung. Gives the labels of the files that it wrote."""
        start, saved, seconds = time.monotonic(), None, SHORTEST_SEGMENT
        if last:
            with self.shelf.opened(last["name"]) as arrays:
                saved = dict(arrays)
            # Half as long as the segments before it together.
            seconds = max(
                min(last["seconds"] / 2, LONGEST_SEGMENT), seconds, seconds_to_save(saved)
            )
        plan, layout = self.growth.plan, self.growth.layout
        sampler = self.point.analysis().sampler(plan, layout, population, saved)
        sampler.run(rung, seconds)
        made = {}
        if lifting and sampler.steps == rung:
            name, (states, filled) = _lift_name(population, rung), sampler.lifted()
            made[name] = self.shelf.put(name, {}, nested(states=states) | {"filled": filled})
        name = f"population-{population}-{sampler.model_steps}"
        label = {
            "name": name,
            "rung": sampler.steps,
            "past_it": sampler.population.model_steps > 0,
            "walkers": len(sampler.population.cell),
            "model_steps": sampler.model_steps,
            "seconds": time.monotonic() - start + (last["seconds"] if last else 0),
        }
        return made | {name: self.shelf.put(name, label, sampler.saved())}

    def burst(self, population: int, rung: int, pieces: list[Piece]) -> dict[str, Label]:
        with self.shelf.opened(_lift_name(population, rung)) as arrays:
            lifted = Lifted(section(arrays, "states"), arrays["filled"])
        analysis, plan, layout = self.point.analysis(), self.growth.plan, self.growth.layout
        tallies = [analysis.burst(plan, layout, population, lifted, piece) for piece in pieces]
        name = f"bursts-{population}-{rung}-{pieces[0].first}-{pieces[-1].stop}"
        label = {"firsts": [piece.first for piece in pieces]}
        return {name: self.shelf.put(name, label, Tallies.stack(tallies).saved())}

    def assess(self, populations: list[str], goal: int) -> Reached:
        sampled = self.sampled(populations, goal)
        return self.point.analysis().assess(self.growth.plan, self.growth.layout, sampled)

    def sampled(self, populations: list[str], goal: int) -> Tallies:
        blocks = []
        for name in populations:
            with self.shelf.opened(name) as arrays:
                blocks.append(in_halves(rung_tallies(arrays), goal))
        return Tallies.stack(blocks)


Place = tuple[str, int]  # of a piece of bursts: its file, and its block there


@dataclass(frozen=True)
class Grown:
    """Where a point's tallies are."""

    work: Work
    goal: int
    populations: list[str]
    pieces: list[list[Place]]
    remarks: list[str]

    def tallies(self) -> Tallies:
        sampled = self.work.sampled(self.populations, self.goal)
        return with_bursts(sampled, map(self._read, self.pieces))

    def _read(self, places: list[Place]) -> list[Tallies]:
        files = {}
        for name in {name for name, _ in places}:
            with self.work.shelf.opened(name) as arrays:
                files[name] = Tallies.restored(arrays)
        return [files[name].between(block, block + 1) for name, block in places]


class Stock:
    """What is stored of one population."""

    def __init__(self, number: int, labels: dict[str, Label]) -> None:
        self.number = number
        self.saves: dict[str, Label] = {}
        self.lifts: set[int] = set()
        self.pieces: dict[tuple[int, int], Place] = {}  # by the rung of its lift, and its `first`
        self.add({name: by for name, by in labels.items() if name.split("-")[1] == str(number)})

    def add(self, labels: dict[str, Label]) -> None:
        for name, label in labels.items():
            kind, _, rung, *_ = name.split("-")
            if kind == "population":
                self.saves[name] = label
            elif kind == "lift":
                self.lifts.add(int(rung))
            else:
                for block, first in enumerate(label["firsts"]):
                    self.pieces[int(rung), first] = name, block

    def furthest(self, before: float = float("inf")) -> Label | None:
        """Of the saved samplers that have not gone past that rung."""
        usable = [
            by for by in self.saves.values() if (by["rung"], by["past_it"]) <= (before, False)
        ]
        return max(usable, key=lambda label: label["model_steps"], default=None)

    @property
    def rung(self) -> int:
        return int((self.furthest() or {}).get("rung", 0))

    def lacking(self, rung: int, pieces: list[Piece]) -> list[Piece]:
        return [piece for piece in pieces if (rung, piece.first) not in self.pieces]

    def steps_to(self, growth: Growth, goal: int) -> tuple[float, float]:
        """The model steps that its sampling, and its bursts, still need."""
        last = self.furthest() or {"model_steps": 0}
        sampling = sampling_cost(growth.plan, goal) - last["model_steps"]
        if self.rung:
            sampling = last["walkers"] * (goal - self.rung)
        lacking = [one for lift in growth.lifts(goal).items() for one in self.lacking(*lift)]
        return (
            max(sampling, 0),
            growth.layout.burst_cost(sum(piece.stop - piece.first for piece in lacking)),
        )


def stock_of(work: Work) -> list[Stock]:
    labels = work.shelf.labels()
    return [Stock(number, labels) for number in range(work.growth.effort.populations)]


class Grower:
    """The strands that take one point from its plan to its last goal."""

    def __init__(self, runner: Runner, work: Work, surveyed: Surveyed) -> None:
        self.runner, self.work, self.growth, self.surveyed = runner, work, work.growth, surveyed
        self.stocks = stock_of(work)
        self._counted: set[tuple[int, int, int]] = set()

    def grow(self) -> Strand[Grown]:
        growth, stocks = self.growth, self.stocks
        self.work.shelf.folder.mkdir(exist_ok=True)
        self.runner.planned_a_point()
        further: int | None = growth.first(self._spending())
        while further:
            goal = further
            # Under a budget it is not yet known which bursts can be paid for.
            yield [self._population(stock, goal, not growth.effort.budget) for stock in stocks]
            populations = [(stock.furthest() or {})["name"] for stock in stocks]
            reached = yield Task("assess", partial(self.work.assess, populations, goal))
            if (further := growth.after(goal, reached, self._spending())) and goal >= growth.asked:
                self.runner.progress.note(
                    f"{self.work.point.title}the error is {reached.error:.2g} kT after {goal:,} "
                    f"steps; going on to {further:,}"
                )
        lifts = growth.lifts(goal)
        yield [self._bursts(stock, *lift) for stock in stocks for lift in lifts.items()]
        places = [
            [stock.pieces[rung, piece.first] for rung, pieces in lifts.items() for piece in pieces]
            for stock in stocks
        ]
        return Grown(self.work, goal, populations, places, growth.remarks(goal, reached))

    def _spending(self) -> Spending:
        saves = [label for stock in self.stocks if (label := stock.furthest())]
        seconds, steps = (sum(label[key] for label in saves) for key in ("seconds", "model_steps"))
        paid = max(stock.rung for stock in self.stocks)
        return Spending(
            self.surveyed.seconds, seconds / steps if steps else self.surveyed.pace, paid
        )

    def _population(self, stock: Stock, goal: int, bursting: bool) -> Strand[None]:
        lifts, stored = self.growth.lifts(goal), stock.rung >= goal
        self.runner.expect("sample", 1, stored, stock.steps_to(self.growth, goal)[0])
        for rung, pieces in lifts.items() if bursting else ():
            self._expect_bursts(stock, rung, pieces)

        def onward(rungs: list[int]) -> Strand[None]:
            if not rungs:
                while stock.rung < goal:
                    yield from self._segment(stock, goal, False)
                self.runner.completed("sample", not stored)
                return
            while rungs[0] not in stock.lifts:
                yield from self._segment(stock, rungs[0], True)
            bursts = [self._bursts(stock, rungs[0], lifts[rungs[0]])] if bursting else []
            yield [onward(rungs[1:]), *bursts]

        yield from onward(sorted(lifts))
        for name in stock.saves.keys() - {(stock.furthest() or {})["name"]}:
            self._drop(stock, name)

    def _segment(self, stock: Stock, rung: int, lifting: bool) -> Strand[None]:
        last = stock.furthest(rung)
        task = partial(self.work.sample, stock.number, last, rung, lifting)
        made = yield Task("sample", task, BEFORE_BURSTS)
        stock.add(made)
        if last and last["name"] not in made:
            self._drop(stock, last["name"])

    def _drop(self, stock: Stock, name: str) -> None:
        del stock.saves[name]
        self.work.shelf.drop(name)

    def _expect_bursts(self, stock: Stock, rung: int, pieces: list[Piece]) -> None:
        new = [one for one in pieces if (stock.number, rung, one.first) not in self._counted]
        self._counted |= {(stock.number, rung, piece.first) for piece in new}
        lacking = stock.lacking(rung, new)
        steps = self.growth.layout.burst_cost(sum(piece.stop - piece.first for piece in lacking))
        self.runner.expect("bursts", len(new), len(new) - len(lacking), steps)

    def _bursts(self, stock: Stock, rung: int, pieces: list[Piece]) -> Strand[None]:
        def run(bundle: list[Piece]) -> Strand[None]:
            stock.add((yield Task("bursts", partial(self.work.burst, stock.number, rung, bundle))))
            self.runner.completed("bursts", len(bundle))

        self._expect_bursts(stock, rung, pieces)
        each = self.growth.layout.burst_cost(1) * self.surveyed.pace
        yield [run(bundle) for bundle in bundles(stock.lacking(rung, pieces), each)]


def bundles(pieces: list[Piece], seconds_each: float) -> Iterator[list[Piece]]:
    """Short pieces share a task. `seconds_each` is for one burst from every cell."""
    whole = seconds_each * sum(piece.stop - piece.first for piece in pieces)
    enough = min(max(BURST_SECONDS, whole / AMPLE_BURST_TASKS), LONGEST_SEGMENT)
    bundle, seconds = list[Piece](), 0.0
    for piece in pieces:
        own = seconds_each * (piece.stop - piece.first)
        if bundle and seconds + own > enough:
            yield bundle
            bundle, seconds = [], 0.0
        bundle.append(piece)
        seconds += own
    if bundle:
        yield bundle


def _lift_name(population: int, rung: int) -> str:
    return f"lift-{population}-{rung}"
