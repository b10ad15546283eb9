"""A config that has been checked against its model, with every default filled in."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swarm_core.errors import InputError
from swarm_core.models.protocol import Model, label
from swarm_core.models.trial import check_model, feature_count, observables, state_layout
from swarm_flows.bundled import locate
from swarm_flows.config import Config, MapTable, with_overrides
from swarm_flows.model_source import ModelSource
from swarm_flows.settings import read_toml, unknown, validate

MAP = "diffusion_map"
Overrides = Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    name: str
    config: Config
    source: ModelSource

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.config.model.model_extra or {})

    @property
    def sweep(self) -> dict[str, list[Any]]:
        return {key.removeprefix("model."): by for key, by in (self.config.sweep or {}).items()}

    @property
    def points(self) -> list[dict[str, Any]]:
        """What each point of the sweep changes. With no sweep there is one point."""
        sweep = self.sweep
        return [
            dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())
        ]

    @property
    def variable(self) -> str:
        return str(self.config.coarse.variable)

    def model(self, changes: Mapping[str, Any] | None = None) -> Model:
        return self.source.build(self.parameters | dict(changes or {}))

    def cases(self) -> tuple[dict[str, dict[str, Any]], str]:
        """What changes in each trajectory of the reference, and which is the study's own."""
        for name, values in (
            self.config.reference.compare if self.config.reference else {}
        ).items():
            own = self.parameters.get(name, values[0])
            shown = values if own in values else [*values, own]
            cases = {f"{name} = {value}": {name: value} for value in shown}
            return cases, list(cases)[shown.index(own)]
        return {self.name: {}}, self.name

    def resolved(self) -> dict[str, Any]:
        """As plain JSON, in which infinity has to be text. It is itself a valid config."""
        text = json.dumps(self.config.model_dump(exclude_none=True), default=str)
        return dict(json.loads(text, parse_constant=lambda name: str(float(name))))

    def identity(self) -> dict[str, Any]:
        """What must be the same for a store to be resumed."""
        return {"kind": "run", "config": self.resolved(), "digest": self.source.digest}

    def state_bytes(self, changes: Mapping[str, Any]) -> int:
        """Of one replica."""
        return state_layout(self.model(changes)).itemsize

    def q_units(self) -> str:
        return label(self.model(), self.variable)[1]

    def try_models(self) -> None:
        """Built-in models are tested already, and stepping one would wait for its kernel."""
        if self.source.digest:
            with self.source.blamed():
                for changes in self.points:
                    check_model(self.model(changes))


def load_study(config: str | Path | Mapping[str, Any], overrides: Overrides = ()) -> Study:
    """`config` is a path, a bundled name, or the tables themselves."""
    if isinstance(config, Mapping):
        name, shown, folder, given = "study", "config", Path.cwd(), config
    else:
        path = locate(config, "configs")
        name, shown, folder, given = path.stem, str(config), path.parent, read_toml(path)
    checked = validate(Config, with_overrides(given, overrides), shown)

    with _naming(shown, "model"):
        source = ModelSource.find(checked.model.name, folder)
        # The stages that are not swept take a swept parameter's default, or else its first value.
        swept = Study(name, checked, source).points[0]
        complete = swept | source.defaults() | dict(checked.model.model_extra or {})
        table = checked.model.model_validate({"name": checked.model.name, **complete})
        study = Study(name, checked.model_copy(update={"model": table}), source)
        model = study.model()
    with _naming(shown, "sweep"):
        for changes in study.points:
            study.model(changes)
    with _naming(shown, "reference.compare"):
        for changes in study.cases()[0].values():
            study.model(changes)
    study.try_models()
    if checked.coarse.variable == MAP and hasattr(model, "features"):
        counts = {feature_count(study.model(changes)) for changes in [{}, *study.points]}
        if len(counts) > 1:
            raise InputError(
                f"{shown}: sweep: it changes the number of features, so no one map fits"
            )
    return Study(name, _with_observables(study.config, model, shown), source)


def _with_observables(config: Config, model: Model, shown: str) -> Config:
    known = observables(model)
    variable = config.coarse.variable or known[0]
    if variable not in (*known, MAP):
        raise InputError(
            f"{shown}: coarse.variable: {unknown('observable', variable, [*known, MAP])}"
        )
    update: dict[str, Any] = {"coarse": config.coarse.model_copy(update={"variable": variable})}
    if variable == MAP:
        update[MAP] = config.diffusion_map or MapTable()
    if (variable == MAP or config.diffusion_map) and not hasattr(model, "features"):
        raise InputError(f"{shown}: a diffusion map needs the model to have features(state)")
    if reference := config.reference:
        position = reference.position or ("centroid" if "centroid" in known else None)
        if position and position not in known:
            raise InputError(
                f"{shown}: reference.position: {unknown('observable', position, known)}"
            )
        update["reference"] = reference.model_copy(update={"position": position})
    return config.model_copy(update=update)


@contextmanager
def _naming(shown: str, table: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{shown}: {table}: {error}") from None
