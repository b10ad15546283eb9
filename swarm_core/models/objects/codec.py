"""An object as bytes of plain data, and back.

The bytes are a JSON header, the floats, the byte strings, and then whole numbers: how many parts
each value has, and each part's place in the table of all values. The table goes kind by kind.
"""

import gc
import json
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.objects.catalogue import Catalogue
from swarm_core.models.objects.graph import Graph
from swarm_core.models.objects.kinds import (
    BYTES,
    CONSTANT,
    DICT,
    FLOAT,
    INT,
    LEAVES,
    STR,
    Kind,
    hashes_by_value,
)

_HEADER_SIZE = struct.Struct("<I")


class Rebuilt(NamedTuple):
    root: Any
    members: dict[Kind, list[Any]]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Copying makes many containers at once, and searching them for garbage costs as much again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def encode(graph: Graph, catalogue: Catalogue) -> bytes:
    leaves = {kind: graph.members.get(kind, []) for kind in LEAVES}
    table = list(chain(*leaves.values(), *(graph.members[kind] for kind in graph.parts)))
    places = dict(zip(map(id, table), range(len(table)), strict=True))
    parts = list(chain.from_iterable(graph.parts.values()))
    lengths = list(map(len, parts))
    numbers = chain(lengths, map(places.__getitem__, map(id, chain.from_iterable(parts))))
    width = 2 if max(len(table), max(lengths, default=0)) < 2**16 else 4
    header = {
        "root": places[id(graph.root)],
        "constants": [catalogue.names[id(value)] for value in leaves[CONSTANT]],
        "ints": leaves[INT],
        "floats": len(leaves[FLOAT]),
        "texts": leaves[STR],
        "bytes": list(map(len, leaves[BYTES])),
        "kinds": {kind.name: len(members) for kind, members in graph.parts.items()},
        "width": width,
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    floats = np.array(leaves[FLOAT], "<f8").tobytes()
    links = np.fromiter(numbers, f"<u{width}", len(lengths) + sum(lengths)).tobytes()
    return b"".join([_HEADER_SIZE.pack(len(text)), text, floats, *leaves[BYTES], links])


def decode(data: bytes, catalogue: Catalogue) -> Rebuilt:
    """The bytes may be forged, and may have padding after them."""
    try:
        with collector_paused():
            return _decode(data, catalogue)
    except Exception as error:
        # Its text is left out, since that would run the __repr__ of a forged object.
        raise InputError(
            f"a stored state is damaged, or was not made by this model ({type(error).__name__})"
        ) from None


def _decode(data: bytes, catalogue: Catalogue) -> Rebuilt:
    at = _HEADER_SIZE.size + _HEADER_SIZE.unpack_from(data)[0]
    header = json.loads(data[_HEADER_SIZE.size : at])
    counts = {catalogue.kinds[name]: count for name, count in header["kinds"].items()}
    if min(0, header["floats"], *header["bytes"], *counts.values()) < 0:
        raise ValueError("a negative count")
    if text := catalogue.unknown_special_name(header["texts"]):
        raise ValueError(text)
    floats = np.frombuffer(data, "<f8", header["floats"], at)
    ends = list(accumulate(header["bytes"], initial=at + floats.nbytes))
    constants = [catalogue.constants[name] for name in header["constants"]]
    table = [
        *constants,
        *map(int, header["ints"]),
        *floats.tolist(),
        # Attributes are found faster under interned names.
        *(sys.intern(text) if text.isidentifier() else text for text in header["texts"]),
        *(data[start:end] for start, end in pairwise(ends)),
    ]
    dtype = {2: "<u2", 4: "<u4"}[header["width"]]
    lengths = np.frombuffer(data, dtype, sum(counts.values()), ends[-1])
    links = np.frombuffer(data, dtype, int(lengths.sum()), ends[-1] + lengths.nbytes)
    builder = _Builder(table, counts, lengths.astype(np.intp), links.astype(np.intp))
    builder.make()
    builder.fill(any(isinstance(one, type) and hashes_by_value(one) for one in constants))
    return Rebuilt(table[header["root"]], builder.members())


class _Builder:
    """Adds to a table of leaves the values that have parts, called nodes here."""

    def __init__(
        self, table: list[Any], counts: dict[Kind, int], lengths: Array, links: Array
    ) -> None:
        self.table, self.leaves, self.lengths, self.links = table, len(table), lengths, links
        self.spans = dict(
            zip(counts, pairwise(accumulate(counts.values(), initial=0)), strict=True)
        )
        self.starts = np.concatenate([[0], lengths.cumsum()])
        needs = np.array([kind.needs for kind in counts], np.int64).repeat(list(counts.values()))
        self.needs = np.minimum(lengths, needs)
        table += [None] * len(lengths)

    def make(self) -> None:
        """In rounds: each makes the nodes for which all that they need exists."""
        table, leaves, starts, needs = self.table, self.leaves, self.starts[:-1], self.needs
        holders = np.repeat(np.arange(len(needs)), self.lengths)
        needed = np.arange(len(holders)) < (starts + needs)[holders]
        holders, awaited = holders[needed], self.links[needed]
        links, exists = self.links.tolist(), np.arange(len(table)) < leaves
        while not exists.all():
            ready = ~exists[leaves:]
            ready[holders[~exists[awaited]]] = False
            nodes = np.flatnonzero(ready)
            if not len(nodes):
                raise ValueError("values that hold each other")
            work = np.array([nodes + leaves, starts[nodes], (starts + needs)[nodes]])
            bounds = np.searchsorted(nodes, list(self.spans.values())).tolist()
            for kind, (low, high) in zip(self.spans, bounds, strict=True):
                make, value = kind.make, table.__getitem__
                for place, begin, end in zip(*work[:, low:high].tolist(), strict=True):
                    table[place] = make([*map(value, links[begin:end])] if end > begin else [])
            exists[leaves:] |= ready

    def fill(self, keys_have_attributes: bool) -> None:
        parts = list(map(self.table.__getitem__, self.links.tolist()))
        starts, members = self.starts.tolist(), self.members()

        def filled(kind: Kind) -> Iterator[tuple[Any, tuple[int, int]]]:
            low, high = self.spans[kind]
            return zip(members[kind], pairwise(starts[low : high + 1]), strict=True)

        if keys_have_attributes and DICT in self.spans:
            # Among these are the attributes that a key's __hash__ reads. Twice does no harm.
            for node, (begin, end) in filled(DICT):
                keys = parts[begin : (begin + end) // 2]
                if all(type(key) is str for key in keys):
                    node.update(zip(keys, parts[(begin + end) // 2 : end], strict=True))
        for kind in sorted(self.spans, key=lambda kind: kind.hashes):
            if fill := kind.fill:
                for node, (begin, end) in filled(kind):
                    fill(node, parts[begin:end])

    def members(self) -> dict[Kind, list[Any]]:
        nodes = self.table[self.leaves :]
        return {kind: nodes[low:high] for kind, (low, high) in self.spans.items()}
