"""The tables of a config, and how a file and `--set` become one."""

import copy
import math
import tomllib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from swarm_core.diffusion_map.settings import MAP_BURN_IN, MAP_EVERY, MAP_SAMPLES, MapSettings
from swarm_core.durations import to_seconds
from swarm_core.errors import InputError
from swarm_core.sampling.effort import SETTINGS, Effort, Passage
from swarm_flows.settings import Table

MOST_POINTS, MOST_CASES = 1_000, 8
REFERENCE_BATCHES = 8
OPTIONAL_TABLES = ("reference", "diffusion_map", "sweep")

Steps = Annotated[int, Field(strict=True, ge=1, le=10**10)]
Window = Annotated[Steps, Field(multiple_of=2)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class ModelTable(Table):
    """Its other keys are the model's parameters."""

    model_config = ConfigDict(extra="allow")
    name: str


class CoarseTable(Table):
    variable: str | None = None
    range: tuple[float, float] | None = None
    depth: float = Effort.depth
    bins: int | None = None
    lags: tuple[int, ...] | None = None
    passage: Passage | None = None
    populations: int = Effort.populations
    walkers: int | None = None
    steps: int | None = None
    interval: int | None = None
    bursts: int | None = None
    precision: float | None = None
    budget: str | None = None

    @field_validator(*SETTINGS, mode="before")
    @classmethod
    def _checked(cls, given: Any, about: ValidationInfo) -> Any:
        checked = given if given is None else SETTINGS[str(about.field_name)](given)
        return given if about.field_name == "budget" else checked

    def effort(self, points: int = 1) -> Effort:
        """For each of so many points, which share any budget equally."""
        settings = {key: value for key, value in self if key != "variable"}
        settings["budget"] = to_seconds(self.budget) / points if self.budget else None
        return Effort(**settings)


class ReferenceTable(Table):
    replicas: Annotated[int, Field(strict=True, ge=REFERENCE_BATCHES, le=10**7)] = 128
    steps: Steps = 200_000
    burn_in: Steps = 5_000
    position: str | None = None
    windows: Annotated[tuple[Window, ...], Field(min_length=1, max_length=8)] = (250, 500)
    speed_window: Window = 200
    trace_steps: Annotated[Steps, Field(ge=100, le=10**7)] = 10_000
    compare: Annotated[
        dict[str, Annotated[list[Any], Field(max_length=MOST_CASES)]], Field(max_length=1)
    ] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _windows_fit(self) -> Self:
        if self.steps < (least := 4 * max(*self.windows, self.speed_window)):
            raise ValueError(f"steps must be at least {least}, four times the longest window")
        if len(set(self.windows)) < len(self.windows):
            raise ValueError("windows holds a value twice")
        return self

    @property
    def every(self) -> int:
        """Steps between frames, such that each window's ends and middle are frames."""
        return math.gcd(self.speed_window, *(window // 2 for window in self.windows))

    @property
    def batch_replicas(self) -> int:
        return math.ceil(self.replicas / REFERENCE_BATCHES)


class MapTable(Table):
    samples: Annotated[int, Field(strict=True, ge=20, le=10**7)] = MAP_SAMPLES
    burn_in: Steps = MAP_BURN_IN
    every: Steps = MAP_EVERY
    sigma: Number | None = None
    components: Annotated[int, Field(strict=True, ge=2)] = MapSettings.n_components
    alpha: Number = MapSettings.alpha
    method: str = MapSettings.method
    tolerance: Number | None = None

    @model_validator(mode="after")
    def _solvable(self) -> Self:
        self.settings(0)
        return self

    def settings(self, seed: int) -> MapSettings:
        chosen = self.model_dump(include={"sigma", "alpha", "method", "tolerance"})
        return MapSettings(n_components=self.components, seed=seed, **chosen)


class Config(Table):
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] = 1
    model: ModelTable
    coarse: CoarseTable = Field(default_factory=CoarseTable)
    reference: ReferenceTable | None = None
    diffusion_map: MapTable | None = None
    sweep: dict[str, list[Any]] | None = None

    @field_validator(*OPTIONAL_TABLES, mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        return {True: {}, False: None}[given] if isinstance(given, bool) else given

    @field_validator("sweep", mode="before")
    @classmethod
    def _grid(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        grid = {}
        for key, values in flatten(given).items():
            if not key.startswith("model.") or key == "model.name":
                raise ValueError(f'only parameters can be swept, as in "model.dt", not {key!r}')
            kinds = {type(value) for value in values} if isinstance(values, list) else set()
            if not (kinds and (kinds <= {int, float} or kinds in ({str}, {bool}))):
                raise ValueError(f"{key} must be a list of numbers or of names, not {values!r}")
            if len(set(values)) < len(values):
                raise ValueError(f"{key} holds a value twice: {values}")
            grid[key] = values
        if (points := math.prod(map(len, grid.values()))) > MOST_POINTS:
            raise ValueError(f"{points:,} points is past the limit of {MOST_POINTS:,}")
        return grid or None


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def with_overrides(
    given: Mapping[str, Any], overrides: Sequence[str] | Mapping[str, Any]
) -> dict[str, Any]:
    """Apply `KEY=VALUE` strings, or a mapping from dotted keys to values."""
    merged = copy.deepcopy(dict(given))
    if isinstance(merged.get("sweep"), dict):
        merged["sweep"] = flatten(merged["sweep"])
    for key, value in (
        overrides.items() if isinstance(overrides, Mapping) else map(_parse, overrides)
    ):
        key = key.replace('"', "").replace("'", "")
        *parents, last = key.split(".", 1 if key.startswith("sweep.") else -1)
        table = merged
        for parent in parents:
            if isinstance(table.get(parent), bool | None):
                table[parent] = {}
            if not isinstance(table := table[parent], dict):
                raise InputError(f"--set {key}: {parent} is not a table")
        table[last] = value
    return merged


def _parse(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(f"--set needs KEY=VALUE, such as model.dt=0.05, not {override!r}")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text  # the shell has taken the quotes from a name
