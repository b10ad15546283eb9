"""A diffusion map of the user's own points, on Dask."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from distributed import Client

from swarm_core.diffusion_map.dataset import with_feature_names
from swarm_core.diffusion_map.points import (
    MAX_POINTS,
    MAX_VALUES,
    as_floats,
    check_size,
    check_values,
)
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.errors import InputError
from swarm_flows.clusters.profiles import Profile, load_profile
from swarm_flows.on_demand import on_demand
from swarm_flows.places import store_path
from swarm_flows.progress import Progress
from swarm_flows.readers.points import read_points
from swarm_flows.stages.diffusion_map import discard_passes, fit
from swarm_flows.store.finishing import finish
from swarm_flows.store.groups import read_group, write_group
from swarm_flows.store.receipts import BOOKS, Receipts
from swarm_flows.store.root import is_finished, update_root, writing
from swarm_flows.store.status import require_whole
from swarm_flows.study import MAP

if TYPE_CHECKING:
    from swarm_core.diffusion_map.estimator import DiffusionMap


def embed(
    points: Any,
    sigma: float | None = None,
    client: Client | None = None,
    *,
    components: int = MapSettings.n_components,
    out: str | Path | None = None,
    cluster: str | Path = "local",
    columns: Sequence[str] | None = None,
    **settings: Any,
) -> xr.Dataset:
    """The diffusion map of (sample, feature) points, like a store's /diffusion_map.

    `points` is a NumPy, Dask or xarray array, or the path of a table, `.npy` or Zarr. Other
    keywords are those of `swarm_core.DiffusionMap`. With `out` the map is kept in that store,
    from which an interrupted fit resumes.
    """
    chosen = MapSettings(**{"n_components": components, "sigma": sigma, **settings})
    store = store_path(out, "") if out else None
    return embed_points(points, columns, chosen, store, client or load_profile(cluster), Progress())


def embed_points(
    points: Any,
    columns: Sequence[str] | None,
    settings: MapSettings,
    store: Path | None,
    where: Profile | Client,
    progress: Progress,
) -> xr.Dataset:
    name = "points"
    if isinstance(points, str | Path):
        path = Path(points)
        if (path / BOOKS).is_dir():
            require_whole(path)

        def check(shape: tuple[int, ...]) -> None:
            """Which axis holds the points, and which columns are features, is not yet known."""
            if (longest := max(shape, default=0)) > MAX_POINTS["exact"] or math.prod(
                shape
            ) > MAX_VALUES:
                check_size((longest, len(columns or ()) or math.prod(shape) // longest), settings)

        name = path.stem
        points = read_points(path, columns=columns, note=progress.note, check=check)
    shape = np.shape(points)
    check_size(shape, settings)
    with on_demand(where, store or Path("embed"), False, progress) as session:
        if hasattr(points, "compute") and getattr(points, "chunks", None):
            points = points.compute(scheduler=session().client)
        check_values(values := as_floats(points))
        if store is None:
            return with_feature_names(fit(values, settings, session(), None, progress), points)

        digest = hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:16]
        identity = {"kind": "embed", "config": asdict(settings), "digest": f"{digest} {shape}"}
        if is_finished(store, identity):
            return read_group(store, MAP)
        with writing(store, identity, name=name, stages={MAP: 1}):
            update_root(store, complete=False)
            if not Receipts(store).done(MAP):
                fitted = with_feature_names(
                    fit(values, settings, session(), store, progress), points
                )
                Receipts(store).sign(MAP, write_group(store, MAP, fitted))
            discard_passes(store)
            finish(store, [MAP])
    return read_group(store, MAP)


def load_map(store: str | Path) -> "DiffusionMap":
    """The fitted map in a store made by `embed` or `run`, ready to `transform` new points."""
    from swarm_core.diffusion_map.estimator import DiffusionMap

    require_whole(store := Path(store))
    if not (store / MAP).is_dir():
        raise InputError(f"{store} holds no diffusion map")
    return DiffusionMap.from_dataset(read_group(store, MAP))
