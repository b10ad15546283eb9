import copy
import copyreg
import dataclasses
import datetime
import doctest
import enum
import functools
import gc
import itertools
import json
import math
import pickle
import random
import struct
import threading
import types
import weakref
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

import mesa
import networkx as nx
import numpy as np
import pytest
from mesa import examples
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent
from mesa.experimental.devs import ABMSimulator

from mesa_models import Election, Grazing, Meadow, Voting
from swarm_core import InputError, ObjectModel, simulate
from swarm_core.models.meter import metered
from swarm_core.models.objects import model as adapter
from swarm_core.models.objects.codec import decode
from swarm_core.models.protocol import advance, take
from swarm_core.models.trial import check_model


def rng(seed=0):
    return np.random.default_rng(seed)


def run(model, state, *at, seed=0):
    return advance(model, state, np.array(at), list(model.observe(state)), rng(seed))


def revived(model, state):
    return decode(state["object"][0].tobytes(), model._rehearsed.catalogue).root


class Box:
    def __init__(self, held):
        self.held, self.x, self.steps = held, 0.0, 0


class Boxed(ObjectModel):
    """A box that holds what `make()` gives, and adds `move(box)` to its x at each step."""

    def __init__(self, make=lambda: None, move=lambda box: random.random()):
        self.make, self.move = make, move

    def create(self, seed):
        return Box(self.make())

    def step_one(self, box):
        box.steps += 1
        box.x += self.move(box) or 0

    def measure(self, box):
        return {"x": box.x}


def copied(make):
    model = Boxed(make)
    return revived(model, run(model, model.initial(1, rng()), 1)[0]).held


# Against Mesa's own runs


def direct(model, replicas, steps):
    """The objects themselves, never copied or reseeded."""
    rows = []
    for seed in range(replicas):
        obj = model.create(seed)
        for _ in range(steps):
            model.step_one(obj)
        rows.append(model.measure(obj))
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def assert_agrees(model, replicas, calls, steps):
    state, stream = model.initial(replicas, rng(1)), rng(2)
    for _ in range(calls):
        state, _ = advance(model, state, np.array([steps]), [], stream)
    for name, theirs in direct(model, replicas, calls * steps).items():
        ours = model.observe(state)[name]
        for a, b in [(ours, theirs), (abs(ours - ours.mean()), abs(theirs - theirs.mean()))]:
            error = math.sqrt((a.var() + b.var()) / replicas)
            assert abs(a.mean() - b.mean()) <= 4 * error, name
    return model.observe(state)


def test_a_mesa_model_agrees_with_its_own_simulation():
    assert_agrees(Voting(), replicas=300, calls=3, steps=10)


def test_so_does_one_with_a_grid_births_and_deaths():
    ends = assert_agrees(Grazing(), replicas=100, calls=4, steps=4)
    assert ends["newest"].mean() > ends["rabbits"].mean() + 1 > 5
    assert not ends["ids_shared"].any()


class Example(ObjectModel):
    def __init__(self, create, measure=lambda model: {"agents": len(model.agents)}):
        self.create, self.measure = create, measure


class WolfSheep(ObjectModel):
    def create(self, seed):
        return examples.WolfSheep(
            5, 5, 10, 3, grass_regrowth_time=4, simulator=ABMSimulator(), seed=seed
        )

    def step_one(self, model):
        model.simulator.run_for(1)

    def measure(self, model):
        kinds = Counter(type(agent).__name__ for agent in model.agents)
        grown = sum(getattr(agent, "fully_grown", 0) for agent in model.agents)
        return {"sheep": kinds["Sheep"], "wolves": kinds["Wolf"], "grass": grown}


class Stroller(ContinuousSpaceAgent):
    def step(self):
        self.position = self.position + self.rng.normal(size=2)


class Square(mesa.Model):
    def __init__(self, seed):
        super().__init__(seed=seed)
        self.space = ContinuousSpace([[0, 9], [0, 9]], torus=True, random=self.random)
        for _ in range(3):
            Stroller(self.space, self).position = self.rng.random(2)

    def step(self):
        self.agents.do("step")


class Town(mesa.Model):
    def __init__(self, seed):
        super().__init__(seed=seed)
        self.grid = mesa.space.SingleGrid(4, 4, torus=True)
        for _ in range(5):
            self.grid.move_to_empty(mesa.Agent(self))

    def step(self):
        self.agents.shuffle_do(self.grid.move_to_empty)


EXAMPLES = {
    "wealth": Example(
        lambda seed: examples.BoltzmannWealth(12, 4, 4, seed=seed),
        lambda model: {"gini": model.compute_gini()},
    ),
    "schelling": Example(
        lambda seed: examples.Schelling(5, 5, density=0.5, homophily=0.7, seed=seed),
        lambda model: {"happy": model.happy},
    ),
    "virus": Example(
        lambda seed: examples.VirusOnNetwork(12, seed=seed),
        lambda model: {"infected": sum(a.state.name == "INFECTED" for a in model.agents)},
    ),
    "wolf_sheep": WolfSheep(),
    "continuous": Example(Square, lambda model: {"x": model.space.agent_positions[0, 0]}),
    "old_grid": Example(Town, lambda model: {"x": model.agents[0].pos[0]}),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_mesas_examples_are_copied_faithfully(name):
    # Any first use compares an object with its copies, value by value.
    model = EXAMPLES[name]
    once, again = (run(model, model.initial(2, rng()), 3)[0] for _ in range(2))
    assert np.array_equal(once["object"], again["object"])


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_mesas_examples_agree_with_their_own_simulation(name):
    assert_agrees(EXAMPLES[name], replicas=150, calls=3, steps=3)


def test_the_trial_passes():
    check_model(Voting(n=3))


@pytest.mark.slow
def test_the_trial_passes_with_births_and_deaths():
    check_model(Grazing())


def test_nothing_of_a_mesa_model_is_left_behind():
    def census():
        gc.collect()
        kept = sum(type(one) is Meadow for one in gc.get_objects())
        return kept, len(mesa.Agent._ids), len(copyreg.dispatch_table)

    model = Grazing()
    model.features_one = lambda meadow: meadow.grid.grass.data.ravel()
    mesa.discrete_space.Cell.get_neighborhood.cache_clear()
    before = census()
    assert model.features(run(model, model.initial(5, rng()), 3)[0]).shape == (5, 16)
    assert all(now <= then for now, then in zip(census(), before, strict=True))


def test_a_data_collector_keeps_nothing_and_says_so_if_read():
    simulate(Voting(), replicas=1, steps=3000, seed=1)
    model = Example(
        lambda seed: Election(3, 0.1, seed),
        lambda election: {"rows": len(election.datacollector._agent_records)},
    )
    with pytest.raises(InputError, match="reads its DataCollector's _agent_records"):
        model.initial(1, rng())


# Random numbers

GENERATORS = {
    "Random": (lambda: random.Random(1), lambda box: box.held.gauss()),
    "Generator": (lambda: rng(1), lambda box: box.held.normal()),
    "Philox": (lambda: np.random.Generator(np.random.Philox(1)), lambda box: box.held.normal()),
    "spawned": (lambda: rng(1), lambda box: box.held.spawn(1)[0].normal()),
    "RandomState": (lambda: np.random.RandomState(1), lambda box: box.held.normal()),
    "bound": (
        lambda: [random.Random(1).random, rng(1).random],
        lambda b: b.held[0]() + b.held[1](),
    ),
    "global": (lambda: None, lambda box: random.gauss()),
    "NumPy's global": (lambda: None, lambda box: np.random.normal()),  # noqa: NPY002
    "held global": (lambda: [random.random, np.random], lambda b: b.held[0]() + b.held[1].rand()),
}


@pytest.mark.parametrize("name", GENERATORS)
def test_copies_part_and_one_seed_gives_one_result(name):
    model = Boxed(*GENERATORS[name])
    state = take(model.initial(1, rng()), np.zeros(8, int))
    once, again, other = (run(model, state, 1, seed=seed)[1]["x"][0] for seed in (1, 1, 2))
    assert np.array_equal(once, again)
    assert len({*once, *other}) == 16


def test_no_two_generators_share_a_stream_and_a_shared_one_stays_shared():
    def move(box):
        assert box.held[0] is box.held[-1]
        draws = [one.random() for one in (*box.held[:-1], random, np.random)]
        return len(set(draws))

    def make():
        first = random.Random(1)
        return [first, random.Random(1), np.random.RandomState(1), rng(1), rng(1), first]

    assert simulate(Boxed(make, move), replicas=2, steps=1, seed=1).x.values.tolist() == [[7], [7]]


def test_the_global_generators_are_left_as_they_were_even_after_an_error():
    def positions():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = positions()
    with pytest.raises(ZeroDivisionError):
        simulate(Boxed(move=lambda box: 1 / (50 - box.steps)), replicas=2, steps=60)
    assert positions() == before
    assert gc.isenabled()


def test_the_trial_refuses_an_object_that_draws_nothing():
    with pytest.raises(InputError, match="copies of a replica never part"):
        check_model(Boxed(random.random, lambda box: box.held))


def test_how_often_it_is_recorded_changes_nothing():
    every, sparse = (simulate(Voting(), 3, 20, every=every, seed=1).right for every in (1, 5))
    assert np.array_equal(every[:, 4::5], sparse)


def test_the_meter_hears_of_a_long_call_and_counts_each_step_once():
    model, heard = Boxed(), []
    state = model.initial(3, rng())
    with metered(heard.append):
        run(model, state, 10)
    assert (sum(heard), len(heard) > 30) == (30, True)


def test_the_docstrings_example():
    assert doctest.testmod(adapter) == (0, 5)


def test_the_model_itself_can_be_copied_after_use():
    model = Voting()
    state = model.initial(2, rng())
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(run(twin, state, 5)[0]["object"], run(model, state, 5)[0]["object"])
    assert not hasattr(model, "features")


# What an object may hold


class Mood(enum.Enum):
    CALM, CROSS = 1, 2


class Senses(enum.Flag):
    SIGHT, SMELL = 1, 2


@dataclasses.dataclass(frozen=True)
class Place:
    x: int


@dataclasses.dataclass(slots=True)
class Slotted:
    x: int
    unset: int = dataclasses.field(init=False, compare=False, repr=False)


class Trail(list):
    pass


class Closing:
    def __del__(self):
        pass


class Unborn:
    pass


Point = namedtuple("Point", "x y")
SICK = Unborn()


@pytest.mark.parametrize(
    "value",
    [
        [None, True, -0.0, math.inf, 2**100, 1j, "é\ud800", b"\0", bytearray(b"a"), range(3)],
        [(1, (2, (3,))), {1, 2}, frozenset({(1, 2)}), Point(1, [2]), Trail([1]), Slotted(1)],
        [deque([1], maxlen=2), OrderedDict(b=1, a=2), Counter("aab"), defaultdict(list, a=[1])],
        [Mood.CROSS, Senses.SIGHT | Senses.SMELL, {Place(1): 2}, {(Place(2),)}],
        [np.float32(1.5), np.bool_(True), np.str_(""), np.datetime64("2020"), math.sin, np.mean],
        [np.eye(2, dtype="i1")[::-1], np.empty((0, 2)), np.array(3.0), np.array([[1], None], "O")],
        [np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2).copy("K"), np.array(["a", "bc"])],
        [types.SimpleNamespace(a=1), itertools.count(5, 2), datetime.datetime(2020, 1, 2, 3)],
    ],
    ids=lambda value: type(value[0]).__name__,
)
def test_a_value_comes_back_as_it_was(value):
    held = copied(lambda: copy.deepcopy(value))
    assert repr(held) == repr(value)
    assert list(map(type, held)) == list(map(type, value))


def test_what_is_shared_stays_shared():
    def make():
        array, box = np.zeros((3, 2)), Box(None)
        box.held = (box, vars(box))
        weak = weakref.WeakKeyDictionary({box: 1}), weakref.WeakSet([box]), weakref.ref(box)
        return array[1:, ::-1], array, box, weak, lambda: box, functools.partial(max, 1), SICK

    view, array, box, weak, closure, partial, marker = copied(make)
    view[0, 0] = 7
    assert array[1, 1] == 7
    assert box.held[0] is box is weak[2]() is closure()
    assert box.held[1] is vars(box)
    assert (weak[0][box], partial(0), marker) == (1, 1, SICK)
    del box, closure
    gc.collect()
    assert (len(weak[0]), len(weak[1]), weak[2]()) == (0, 0, None)


def test_a_networkx_graph_keeps_its_views():
    def make():
        graph = nx.path_graph(3)
        return graph, graph.edges, graph.degree

    graph, edges, degree = copied(make)
    graph.add_edge(0, 2)
    assert (len(edges), degree[0]) == (3, 2)


def test_depth_is_no_limit():
    last = copied(lambda: functools.reduce(lambda held, _: Box(held), range(1100), None))
    assert isinstance(last.held.held, Box)


def test_a_set_of_objects_does_not_make_equal_states_differ():
    model = Boxed(lambda: [boxes := [Box(k) for k in range(20)], set(boxes)])
    assert np.array_equal(*(model.initial(3, rng())["object"] for _ in range(2)))


def late(value):
    return lambda box: setattr(box, "held", value) if box.steps > 50 else None


def test_a_class_of_ones_own_may_turn_up_late():
    model = Boxed(move=late(Place(3)))
    assert revived(model, run(model, model.initial(1, rng()), 60)[0]).held == Place(3)


def test_a_function_that_turns_up_late_must_be_listed():
    with pytest.raises(InputError, match=r"obj\.held is direct, which no new .* `may_hold`"):
        simulate(Boxed(move=late(direct)), 1, 60)
    model = Boxed(move=late(direct))
    model.may_hold = [direct]
    assert revived(model, run(model, model.initial(1, rng()), 60)[0]).held is direct


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"a": [0, Box(threading.Lock())]}, r"obj\.held\['a'\]\[1\]\.held is a lock"),
        (lambda: Slotted(x for x in "a"), r"obj\.held\.x is a generator"),
        (lambda: Point(0, Closing()), r"obj\.held\[1\] is a Closing"),
        (lambda: defaultdict(list, a=json), r"obj\.held\['a'\] is a module"),
        (random.SystemRandom, r"obj\.held is a SystemRandom"),
        (lambda: np.zeros(1, "i1,i1"), r"obj\.held has the dtype"),
        (lambda: frozenset({Place(1)}), "use a set"),
        (itertools.count().__next__, r"two values of obj\.held from one seed"),
    ],
)
def test_what_cannot_be_carried_is_named(make, message):
    with pytest.raises(InputError, match=message):
        Boxed(make).initial(1, rng())


def test_state_outside_the_object_is_refused():
    outside = random.Random(1)
    with pytest.raises(InputError, match=r"come to differ in obj\.x"):
        Boxed(move=lambda box: outside.random()).initial(1, rng())


def test_a_copy_that_goes_another_way_than_its_original_is_refused():
    token = []
    with pytest.raises(InputError, match=r"come to differ in obj\.x"):
        Boxed(lambda: token, lambda box: box.held is token).initial(1, rng())


def test_growth_past_the_room_names_what_grew_and_what_to_do():
    model = Boxed(lambda: {"log": []}, lambda box: box.held["log"].append(random.random()))
    with pytest.raises(InputError, match=r"mostly in obj\.held\['log'\].*larger max_bytes"):
        simulate(model, 1, 70_000)
    model.max_bytes = 1_000_000
    state = run(model, run(model, model.initial(1, rng()), 70_000)[0], 1)[0]
    assert len(revived(model, state).held["log"]) == 70_001


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ObjectModel(), "needs a method create"),
        (Example(lambda seed: None), "must return a new object"),
        (Example(lambda seed: SICK), "must return a new object"),
        (Example(Box), r"Box has no step\(\)"),
        (Example(Town, lambda town: 3), "must return a dict of numbers, not 3"),
        (Example(Town, lambda town: {"x": [1]}), "gave 'x' as list"),
        (Example(Town, lambda town: {f"x{town.steps}": 1}), "always give the same names"),
    ],
)
def test_a_mistake_in_the_adapter_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.initial(1, rng())


# States from strangers


def with_row(model, data):
    state = model.initial(1, rng())
    state["object"][0] = 0
    state["object"][0, : len(data)] = np.frombuffer(data, np.uint8)
    return state


def forged(constants, texts, nodes):
    """The last of the nodes, each a kind and the places of its parts, is the root."""
    header = {
        "root": len(constants) + len(texts) + len(nodes) - 1,
        **{"constants": constants, "ints": [], "floats": 0, "texts": texts, "bytes": []},
        **{"kinds": Counter(kind for kind, _ in nodes), "width": 2},
    }
    text = json.dumps(header).encode()
    numbers = [*(len(parts) for _, parts in nodes), *(k for _, parts in nodes for k in parts)]
    return struct.pack(f"<I{len(text)}s{len(numbers)}H", len(text), text, *numbers)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_in_a_state_is_not_loaded(tmp_path):
    model = Voting()
    with pytest.raises(InputError, match="damaged"):
        run(model, with_row(model, pickle.dumps(Trap(tmp_path / "ran"))), 1)
    assert not (tmp_path / "ran").exists()


def test_a_well_formed_forgery_is_read():
    data = forged([f"{__name__}.Box"], ["x"], [("dict", [1, 1]), ("instance", [0, 2])])
    model = Boxed()
    assert revived(model, with_row(model, data)).x == "x"


@pytest.mark.parametrize(
    ("constants", "texts", "nodes"),
    [
        *(
            ([name], [], [("list", [0])])
            for name in ("builtins.exec", "builtins.type", "os.system", f"{__name__}.direct")
        ),
        (["pickle.Unpickler", "None"], [], [("instance", [0, 1])]),  # imported, but not our own
        ([f"{__name__}.Closing", "None"], [], [("instance", [0, 1])]),
        ([], ["__globals__"], [("list", [0])]),
        (["None"], ["print(1)"], [("function", [1, 0, 0, 0, 0])]),
        (["int"], ["1"], [("enum", [0, 1])]),
        ([], ["O8"], [("scalar", [0, 0])]),
        ([], [], [("tuple", [0])]),
    ],
)
def test_a_forged_state_reaches_nothing_but_the_models_own(constants, texts, nodes):
    model = Boxed()
    with pytest.raises(InputError, match="damaged"):
        revived(model, with_row(model, forged(constants, texts, nodes)))


def test_reading_a_scrambled_state_calls_nothing_that_it_holds():
    calls = []

    def make():
        def spy(*arguments):
            calls.append(arguments)

        grid = mesa.discrete_space.OrthogonalMooreGrid((1, 1), random=random.Random())
        held = [spy, functools.partial(spy), defaultdict(spy), Mood.CALM, Trail([1]), Counter("a")]
        return [*held, grid, {Place(1)}, np.ones(3)[1:], np.float32(1), weakref.ref(spy)]

    model, stream, read = Boxed(make), rng(), 0
    catalogue, row = model._rehearsed.catalogue, model.initial(1, rng())["object"][0]
    end = np.flatnonzero(row)[-1]
    for _ in range(1000):
        scrambled = row.copy()
        scrambled[end - 2 * stream.integers(200, size=2)] = stream.integers(130, size=2)
        try:
            read += bool(decode(scrambled.tobytes(), catalogue))
        except InputError as error:
            assert "damaged" in str(error)
    assert read > 50
    assert not calls
