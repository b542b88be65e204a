"""Gluing tables: the editable form of a triangulation.

Face f of a tetrahedron is the one opposite vertex f. ``table[t][f]`` is None on the boundary, and
otherwise ``(u, p)``: the face is glued to tetrahedron u, and vertex v of t goes to vertex p[v].
"""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

Permutation: TypeAlias = tuple[int, ...]
Gluing: TypeAlias = tuple[int, Permutation] | None
Table: TypeAlias = list[list[Gluing]]


class Place(NamedTuple):
    """A triangle as a face: its tetrahedron, and the vertices at its corners 0, 1 and 2."""

    tetrahedron: int
    corners: tuple[int, ...]

    @property
    def face(self) -> int:
        return 6 - sum(self.corners)

    def turned(self, order: Sequence[int]) -> "Place":
        return Place(self.tetrahedron, tuple(self.corners[k] for k in order))


def inverse(permutation: Permutation) -> Permutation:
    return tuple(map(permutation.index, range(4)))


def add_tetrahedron(table: Table) -> int:
    table.append([None] * 4)
    return len(table) - 1


def join(table: Table, a: Place, b: Place) -> None:
    """Glue two faces, corner to corner."""
    images = dict(zip((*a.corners, a.face), (*b.corners, b.face), strict=True))
    forward = tuple(images[vertex] for vertex in range(4))
    table[a.tetrahedron][a.face] = b.tetrahedron, forward
    table[b.tetrahedron][b.face] = a.tetrahedron, inverse(forward)


def shifted(table: Table, offset: int) -> Table:
    """A copy whose tetrahedra are numbered from ``offset``."""
    return [[g and (g[0] + offset, g[1]) for g in row] for row in table]


def read_table(gluings: Any) -> Table:
    """A checked copy of a user's table."""
    if isinstance(gluings, str | bytes) or not hasattr(gluings, "__len__"):
        raise TypeError(
            f"gluings must be a list with a row for each tetrahedron, not {type(gluings).__name__}"
            ": see also Triangulation.from_isosig and Triangulation.from_regina"
        )
    table: Table = []
    for t, row in enumerate(gluings):
        if not hasattr(row, "__len__") or len(row) != 4:
            raise ValueError(f"tetrahedron {t} needs an entry for each of 4 faces, not {row!r}")
        table.append([_read_gluing(entry, t, f, len(gluings)) for f, entry in enumerate(row)])
    for t, faces in enumerate(table):
        for f, gluing in enumerate(faces):
            if gluing is not None:
                _check_mutual(table, t, f, *gluing)
    return table


def _read_gluing(entry: Any, t: int, f: int, count: int) -> Gluing:
    if entry is None:
        return None
    where = f"face {f} of tetrahedron {t}"
    try:
        other, images = entry
        other = operator.index(other)
        images = tuple(map(int if isinstance(images, str) else operator.index, images))
    except (TypeError, ValueError):
        raise ValueError(
            f"{where} must be None or (tetrahedron, permutation), such as (1, (0, 1, 3, 2)), "
            f"not {entry!r}"
        ) from None
    if not 0 <= other < count:
        raise ValueError(f"{where} is glued to tetrahedron {other}, but the last is {count - 1}")
    if sorted(images) != [0, 1, 2, 3]:
        raise ValueError(f"{where} is glued by {images}, which is not a permutation of 0, 1, 2, 3")
    return other, images


def _check_mutual(table: Table, t: int, f: int, other: int, images: Permutation) -> None:
    if (other, images[f]) == (t, f):
        raise ValueError(f"face {f} of tetrahedron {t} is glued to itself")
    found, wanted = table[other][images[f]], (t, inverse(images))
    if found != wanted:
        raise ValueError(
            f"face {f} of tetrahedron {t} is glued to face {images[f]} of tetrahedron {other}, "
            f"which must be glued back by {wanted}, but has {found}"
        )
