"""Every value that an object holds, sorted by kind, with the paths that messages name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from swarm_core.errors import InputError
from swarm_core.models.objects.catalogue import Catalogue
from swarm_core.models.objects.classes import NotCarried, layout
from swarm_core.models.objects.kinds import CONSTANT, INSTANCE, LEAVES, STR, Kind

ROOT = "obj"


class Graph:
    """An object taken apart, a generation at a time, so that depth needs no recursion.

    Args:
        root: The object.
        catalogue: The constants, which are not taken apart.
        learning: Admit to the catalogue what is found. Only for objects that no state gave.
    """

    def __init__(self, root: Any, catalogue: Catalogue, learning: bool = False) -> None:
        self.root, self._catalogue = root, catalogue
        self.members: dict[Kind, list[Any]] = defaultdict(list)
        self.parts: dict[Kind, list[Sequence[Any]]] = defaultdict(list)
        self._seen = {id(root): root}
        found, sets = [root], list[tuple[Kind, list[Any]]]()
        while found or sets:
            held: list[Any] = []
            if found:
                for kind, members in self._by_kind(found, learning):
                    if kind.unordered:
                        sets.append((kind, members))
                    else:
                        held += chain.from_iterable(self._take_apart(kind, members))
            else:
                held, sets = self._take_sets_apart(sets), []
            fresh = dict(zip(map(id, held), held, strict=True))
            found = [value for key, value in fresh.items() if key not in self._seen]
            self._seen.update(fresh)
        if text := catalogue.unknown_special_name(self.members.get(STR, ())):
            raise InputError(f"{self.path(text)} is {text!r}; no text may spell a special name")

    def _by_kind(self, found: list[Any], learning: bool) -> Iterator[tuple[Kind, list[Any]]]:
        if learning:
            for value in found:
                self._catalogue.admit(value)
        constants, by_type = self._catalogue.names, defaultdict(list)
        for value in found:
            by_type[None if id(value) in constants else type(value)].append(value)
        for cls, members in by_type.items():
            yield CONSTANT if cls is None else self._catalogue.kind_of(cls), members

    def _take_apart(self, kind: Kind, members: list[Any]) -> list[Sequence[Any]]:
        parts: list[Sequence[Any]] = []
        if kind not in LEAVES:
            try:
                parts.extend(map(kind.parts, members))
            except NotCarried as reason:
                raise InputError(f"{self.path(members[len(parts)])} {reason}") from None
            self.parts[kind] += parts
        self.members[kind] += members
        return parts

    def _take_sets_apart(self, sets: list[tuple[Kind, list[Any]]]) -> list[Any]:
        """Last, so that members can go in the order they were met in, and not by address."""
        parts: list[Any] = [one for group in sets for one in self._take_apart(*group)]
        if any(len(one) > 1 for one in parts):
            order = dict(zip(self._seen, range(len(self._seen)), strict=True))
            for one in parts:
                one.sort(key=lambda member: order.get(id(member), len(order)))
        return list(chain.from_iterable(parts))

    @cached_property
    def _nodes(self) -> dict[int, tuple[Kind, Sequence[Any]]]:
        return {
            id(member): (kind, parts)
            for kind, members in self.members.items()
            for member, parts in zip(members, self.parts.get(kind, ()), strict=False)
        }

    def _parts_of(self, value: Any) -> Sequence[Any]:
        return self._nodes[id(value)][1] if id(value) in self._nodes else ()

    def _tree(self) -> dict[int, tuple[Any, int]]:
        """Each value's holder and its place there, along a shortest way from the root."""
        tree, queue = {id(self.root): (None, 0)}, [self.root]
        for holder in queue:
            for place, part in enumerate(self._parts_of(holder)):
                if id(part) not in tree:
                    tree[id(part)] = holder, place
                    queue.append(part)
        return tree

    def path(self, value: Any) -> str:
        """Such as `obj.agents[3].log`."""
        tree = self._tree()
        steps: list[tuple[Any, int]] = []
        while value is not self.root:
            steps.append(tree[id(value)])
            value = steps[-1][0]
        return self._spell(reversed(steps))

    def _spell(self, steps: Iterable[tuple[Any, int]]) -> str:
        path, namespace = ROOT, None
        for holder, place in steps:
            kind, parts = self._nodes[id(holder)]
            if kind.make is INSTANCE.make or kind.name == "collection":
                names = ["__class__", "", *(slot.__name__ for slot in layout(parts[0]).slots), ""]
                path, namespace = f"{path}.{names[place]}".rstrip("."), parts[1]
            elif kind.hashes and not kind.unordered:
                count, place = len(parts) // 2, place - len(parts) % 2
                key = parts[len(parts) % 2 + place % max(count, 1)]
                if holder is namespace:
                    path += f".{key}"
                elif place < count:
                    path += f".keys()[{place}]" if place >= 0 else ".default_factory"
                else:
                    plain = isinstance(key, str | int | tuple)
                    path += f"[{key!r}]" if plain else f".values()[{place - count}]"
            elif isinstance(holder, list | tuple):
                path += f"[{place - (len(parts) - len(holder))}]"
            else:
                path += f".<{kind.name}>"
        return path

    def bulkiest(self) -> str:
        """The path of the deepest value that holds over half of all that there is."""
        tree = self._tree()
        sizes = {key: 1 + len(self._parts_of(self._seen[key])) for key in tree}
        for key, (holder, _) in reversed(list(tree.items())[1:]):
            if isinstance(value := self._seen[key], bytes | str):
                sizes[key] += len(value) // 4
            sizes[id(holder)] += sizes[key]
        large = [self._seen[key] for key in tree if 2 * sizes[key] > sizes[id(self.root)]]
        return self.path([value for value in large if not isinstance(value, bytes)][-1])

    def difference(self, other: "Graph") -> str | None:
        """The path of the first value that is not the same in the other object."""
        queue: list[tuple[Any, Any, Any]] = [(self.root, other.root, None)]
        compared = set()
        for mine, theirs, way in queue:
            if (id(mine), id(theirs)) in compared:
                continue
            compared.add((id(mine), id(theirs)))
            if id(mine) in self._nodes:
                kind, parts = self._nodes[id(mine)]
                other_kind, others = other._nodes.get(id(theirs), (None, ()))
                same = kind is other_kind and len(parts) == len(others)
                if same and not (kind.unordered and mine == theirs):
                    pairs = enumerate(zip(parts, others, strict=True))
                    queue += [(a, b, (way, mine, place)) for place, (a, b) in pairs]
            else:
                same = mine is theirs or (
                    type(mine) is type(theirs) in (int, float, str, bytes)
                    and repr(mine) == repr(theirs)  # so that NaN equals itself
                )
            if not same:
                steps = []
                while way:
                    way, *step = way
                    steps.append((step[0], step[1]))
                return self._spell(reversed(steps))
        return None
