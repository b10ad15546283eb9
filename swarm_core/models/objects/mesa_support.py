"""What Mesa keeps outside its models, or should not keep in them. Mesa is never imported."""

import copyreg
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from swarm_core.errors import InputError
from swarm_core.models.objects.classes import attributes, set_attributes
from swarm_core.models.objects.kinds import CLASS, INSTANCE, Kind


class IdleCollector:
    """Stands in for a DataCollector, whose records would grow without bound."""

    __slots__ = ()

    def collect(self, *_: Any, **__: Any) -> None:
        """Keeps nothing."""

    add_table_row = collect

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise InputError(
            f"the model reads its DataCollector's {name}, but a copy collects nothing. Compute "
            "the value from the model itself, and keep any history in a deque(maxlen=...)"
        )


def _id_counters() -> dict[Any, Any]:
    """The class Agent keeps a counter for each model, and so keeps the model alive."""
    return getattr(getattr(sys.modules.get("mesa.agent"), "Agent", None), "_ids", {})


def _model_parts(model: Any) -> list[Any]:
    # Ties between events go by a counter of the whole process. Below zero, those that are waiting
    # keep their order, and come before all that any process adds.
    queue = getattr(vars(model).get("simulator"), "event_list", None)
    events = sorted(getattr(queue, "_events", ()), key=lambda event: event.unique_id)
    for number, event in enumerate(events, start=-len(events)):
        event.unique_id = number
    return [*attributes(model), _id_counters().get(model)]


def _fill_model(model: Any, parts: list[Any]) -> None:
    set_attributes(model, parts[:-1])
    if parts[-1] is not None:
        _id_counters()[model] = parts[-1]


def _space_parts(space: Any) -> list[Any]:
    # Its spare rows come from np.empty, and would make equal spaces differ.
    space._agent_positions[space._n_agents :] = 0
    return attributes(space)


MODEL = Kind("Mesa model", _model_parts, INSTANCE.make, 1, _fill_model)
COLLECTOR = Kind("Mesa collector", lambda _: (), lambda _: IdleCollector())
SPACE = Kind("Mesa space", _space_parts, INSTANCE.make, 1, set_attributes)
MESA_KINDS = {kind.name: kind for kind in (MODEL, COLLECTOR, SPACE)}


def mesa_kind(cls: type) -> Kind | None:
    """The kind of a class's instances, if they need more care than others."""
    names = [f"{base.__module__}.{base.__name__}" for base in cls.__mro__]
    if cls is IdleCollector or names[0] == "mesa.datacollection.DataCollector":
        return COLLECTOR
    if "mesa.experimental.continuous_space.continuous_space.ContinuousSpace" in names:
        return SPACE
    return MODEL if "mesa.model.Model" in names else None


def release(members: Mapping[Kind, Sequence[Any]]) -> None:
    """Take an object that is done with, given as its values by kind, out of global tables."""
    for model in members.get(MODEL, ()):
        _id_counters().pop(model, None)
    for cell_class in members.get(CLASS, ()):
        copyreg.dispatch_table.pop(cell_class, None)
