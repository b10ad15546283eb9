"""Run a few new objects, to learn what they hold and to see that copies of them are faithful."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from swarm_core.errors import InputError
from swarm_core.models.objects import mesa_support
from swarm_core.models.objects.catalogue import Catalogue
from swarm_core.models.objects.codec import decode, encode
from swarm_core.models.objects.graph import Graph
from swarm_core.models.objects.kinds import Kind
from swarm_core.models.objects.seeding import generators, reseed

SEEDS, STRIDES, COMPARED_STEPS = (1, 2), (1, 3, 12), 4
LEAST_BYTES = 1024


class Recipe(Protocol):
    @property
    def may_hold(self) -> Sequence[Any]: ...

    def create(self, seed: int) -> Any: ...

    def step_one(self, obj: Any) -> object: ...


class Rehearsed(NamedTuple):
    """The same in every process, since it depends only on the model."""

    catalogue: Catalogue
    observables: tuple[str, ...]
    row_bytes: int


def release(members: Mapping[Kind, Sequence[Any]], catalogue: Catalogue) -> None:
    """Let an object be freed, given its values by kind."""
    mesa_support.release(members)
    catalogue.clear_caches()


def rehearse(recipe: Recipe, measure: Callable[[Any], dict[str, float]]) -> Rehearsed:
    """Needs the global generators to have been borrowed."""
    stage, sizes = _Stage(recipe, measure), []
    Graph(list(recipe.may_hold), stage.catalogue, learning=True)
    first = stage.created(SEEDS[0])
    stage.catalogue.admit_neighbours(type(recipe))
    release(first.members, stage.catalogue)
    stage.check_creation()
    for seed in SEEDS:
        graph = stage.created(seed)
        sizes.append(len(encode(graph, stage.catalogue)))
        for steps in STRIDES:
            graph = stage.stepped(graph.root, graph.members, steps, seed=100 * seed + steps)
        sizes.append(len(data := encode(graph, stage.catalogue)))
        observables = tuple(measure(graph.root))
        stage.check_copies(graph, data)
    room = max(LEAST_BYTES, 1 << (2 * max(sizes)).bit_length())
    return Rehearsed(stage.catalogue, observables, room)


class _Stage:
    def __init__(self, recipe: Recipe, measure: Callable[[Any], dict[str, float]]) -> None:
        self.recipe, self.measure, self.catalogue = recipe, measure, Catalogue(recipe)
        self.name = type(recipe).__name__

    def created(self, seed: int) -> Graph:
        reseed([], seed)
        obj = self.recipe.create(seed)
        if obj is None or id(obj) in self.catalogue.names:
            raise InputError(f"{self.name}.create must return a new object each time")
        return Graph(obj, self.catalogue, learning=True)

    def stepped(
        self, obj: Any, members: Mapping[Kind, Sequence[Any]], steps: int, seed: int
    ) -> Graph:
        reseed(generators(members), seed)
        for _ in range(steps):
            self.recipe.step_one(obj)
        self.measure(obj)  # which may leave something cached
        return Graph(obj, self.catalogue, learning=True)

    def check_creation(self) -> None:
        one, two = self.created(SEEDS[0]), self.created(SEEDS[0])
        for graph in (one, two):
            release(graph.members, self.catalogue)
        if one.root is two.root:
            raise InputError(f"{self.name}.create must return a new object each time")
        if path := one.difference(two):
            raise InputError(
                f"{self.name}.create gave two values of {path} from one seed. Pass the seed on to "
                "the object, and keep counters in it, not in a class or a module"
            )

    def check_copies(self, original: Graph, data: bytes) -> None:
        """From one seed, the object and two copies of it must go the same way."""
        # A copy of a set may go round its members in another order, which is no fault.
        has_sets = any(
            len(members) > 1
            for kind, parts in original.parts.items()
            if kind.unordered
            for members in parts
        )
        ends = []
        for start in (original, decode(data, self.catalogue), decode(data, self.catalogue)):
            ends.append(self.stepped(start.root, start.members, COMPARED_STEPS, seed=0))
            release(ends[-1].members, self.catalogue)
        true, one, two = ends
        if path := one.difference(two) or (not has_sets and true.difference(one)):
            raise InputError(
                f"from one seed, copies of {self.name}'s object come to differ in {path}. Keep all "
                "that changes, and every generator, in the object and not in a class or a module, "
                "and let nothing depend on id() or on the order of a set of objects"
            )
