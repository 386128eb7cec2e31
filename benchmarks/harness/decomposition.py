"""Counts the atoms, halos and messages of mdgpu.mpi's first domains, from a system's coordinates.

This follows the rules of mpi/decomposition.cpp and kernels/decomposition/halo.h for a rectangular cell,
so that 48 ranks can be counted without the memory to run them. A test holds it to the scaling account of
mdgpu.mpi.
"""

import itertools
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .cases import System, read
from .tiling import ATOMS_IN_TERM, Section, read_sections, split

PME_WORK = {True: 0.33, False: 0.22}  # PME's share of a step on a GPU and off it, as in mpi/timings.h.

Point = tuple[float, ...]
Box = list[tuple[float, float]]  # The centre and half the width, along each axis.


def advised_pme_ranks(ranks: int, on_gpu: bool) -> int:
    return max(1, round(ranks * PME_WORK[on_gpu]))


@dataclass
class Groups:
    """The atoms of each constraint group, with its heavy atom first and inside the cell."""

    lengths: Sequence[float]
    groups: list[list[Point]]
    # A bonded term's first atom, with each of its others that is in another group.
    ties: list[tuple[Point, Point]] = field(default_factory=list)


def bonded_terms(sections: dict[str, Section]) -> Iterator[list[int]]:
    """The atoms of each, in the order of engine/system/bonded.cpp."""
    constants = [float(k) for k in sections["DIHEDRAL_FORCE_CONSTANT"].fields]
    for name, section in sections.items():
        size = 5 if name == "CMAP_INDEX" else ATOMS_IN_TERM.get(name.partition("_")[0], 0)
        numbers = section.integers() if size else []
        for at in range(0, len(numbers), size + 1):
            atoms = [n - 1 if size == 5 else abs(n) // 3 for n in numbers[at : at + size]]
            if size != 4:
                yield atoms
            elif constants[numbers[at + size] - 1]:
                yield min(atoms, atoms[::-1])
            elif min(numbers[at : at + size]) >= 0:  # Only its 1-4 pair is left.
                yield sorted(atoms[::3])


def read_groups(system: System) -> Groups:
    sections = read_sections(read(system.topology).decode())
    masses, bonds = [float(x) for x in sections["MASS"].fields], sections["BONDS_INC_HYDROGEN"].integers()
    leaders = list(range(len(masses)))
    for ends in zip(bonds[::3], bonds[1::3], strict=True):
        light, heavy = sorted((end // 3 for end in ends), key=masses.__getitem__)
        if masses[heavy] > masses[light]:  # Water also has a bond between its hydrogens.
            leaders[light] = heavy
    members: dict[int, list[int]] = {leader: [leader] for leader in leaders}
    for atom, leader in enumerate(leaders):
        if atom != leader:
            members[leader].append(atom)

    numbers = [float(x) for x in split(read(system.start).decode().splitlines()[2:], 12)]
    lengths = numbers[-6:-3]
    ties = {(a, b) for a, *others in bonded_terms(sections) for b in others if leaders[a] != leaders[b]}
    tiled = Groups([length * count for length, count in zip(lengths, system.tiling, strict=True)], [])
    for cell in itertools.product(*map(range, system.tiling)):
        axes = []
        for axis, whole in enumerate(tiled.lengths):
            along = [x + cell[axis] * lengths[axis] for x in numbers[axis : 3 * len(masses) : 3]]
            axes.append(
                [x - along[leader] // whole * whole for x, leader in zip(along, leaders, strict=True)]
            )
        points = list(zip(*axes, strict=True))
        tiled.groups += [[points[atom] for atom in atoms] for atoms in members.values()]
        tiled.ties += [(points[a], points[b]) for a, b in ties]
    return tiled


def choose_shape(ranks: int, lengths: Sequence[float], reach: float) -> tuple[int, ...]:
    def volume(shape: tuple[int, ...]) -> float:
        edges = (edge / n + reach * (n > 1) for edge, n in zip(lengths, shape, strict=True))
        return round(math.prod(edges), 3)

    sizes = [n for n in range(1, ranks + 1) if ranks % n == 0]
    return min(((x, y, ranks // (x * y)) for x in sizes for y in sizes if ranks % (x * y) == 0), key=volume)


def place_of(rank: int, shape: Sequence[int]) -> tuple[int, ...]:
    return rank % shape[0], rank // shape[0] % shape[1], rank // shape[0] // shape[1]


def imports(rank: int, other: int, shape: Sequence[int]) -> bool:
    """Of any two ranks, just one imports the other's atoms."""
    own, theirs = place_of(rank, shape), place_of(other, shape)
    for axis in (2, 1, 0):
        ahead = (theirs[axis] - own[axis]) % shape[axis]
        if 2 * ahead % shape[axis]:
            return 2 * ahead < shape[axis]
    lower = own if rank < other else theirs
    for axis in (2, 1, 0):
        if own[axis] != theirs[axis]:
            return (rank < other) == ((sum(lower) - lower[axis]) % 2 == 0)
    return False


@dataclass
class Domain:
    atoms: list[Point]
    bounds: Box  # Of its block and its atoms.


def cut(
    groups: list[list[Point]],
    shares: Sequence[float],
    shape: Sequence[int],
    lengths: Sequence[float],
    block: Box,
) -> list[Domain]:
    """Into layers, rows and blocks. `block` has the axes that are cut already."""
    axis = 2 - len(block)
    if axis < 0:
        atoms = [atom for group in groups for atom in group]
        bounds = []
        for k, (centre, half) in enumerate(block):
            along = [centre - half, centre + half, *(atom[k] for atom in atoms)]
            bounds.append(((max(along) + min(along)) / 2, (max(along) - min(along)) / 2))
        return [Domain(atoms, bounds)]
    each = len(shares) // shape[axis]
    parts = [shares[first : first + each] for first in range(0, len(shares), each)]
    weights = [0, *itertools.accumulate(sum(part) + 1e-12 for part in parts)]
    edges = [lengths[axis] * weight / weights[-1] for weight in weights]
    inside: list[list[list[Point]]] = [[] for _ in parts]
    for group in groups:
        inside[bisect_right(edges, group[0][axis], 1, len(parts)) - 1].append(group)
    return [
        domain
        for part, own, (low, high) in zip(parts, inside, itertools.pairwise(edges), strict=True)
        for domain in cut(own, part, shape, lengths, [((low + high) / 2, (high - low) / 2), *block])
    ]


def count_near(domain: Domain, bounds: Box, lengths: Sequence[float], reach: float) -> int:
    """The domain's atoms within reach of any image of the bounds."""
    gaps = [
        abs(math.remainder(centre - other, length)) - half - other_half
        for (centre, half), (other, other_half), length in zip(domain.bounds, bounds, lengths, strict=True)
    ]
    if max(gaps) > reach:
        return 0
    near = [(atom, 0.0) for atom in domain.atoms]
    for axis in sorted(range(3), key=gaps.__getitem__, reverse=True):
        (centre, half), length = bounds[axis], lengths[axis]
        near = [
            (atom, total)
            for atom, so_far in near
            if (gap := abs(math.remainder(atom[axis] - centre, length)) - half) <= reach
            and (total := so_far + gap * gap if gap > 0 else so_far) <= reach * reach
        ]
    return len(near)


@dataclass
class Counts:
    """A message is a sender, a receiver and a number of atoms. Each has a reply with their forces."""

    shape: tuple[int, ...]
    pme_ranks: list[int]
    atoms: list[int]
    halo_messages: list[tuple[int, int, int]]
    pme_messages: list[tuple[int, int, int]]

    def halo(self, rank: int) -> int:
        return sum(atoms for _, receiver, atoms in self.halo_messages if receiver == rank)


@dataclass
class Layout:
    """What decides the domains, besides the system and the ranks."""

    cutoff: float
    skin: float
    planes: int  # Of the PME grid, along x.
    order: int
    on_gpu: bool
    strays: float = 0  # How far atoms have wandered out of their blocks.


def points_for_slabs(domain: Domain, slabs: int, length: float, layout: Layout) -> list[int]:
    size, margin = layout.planes, int(layout.skin / length * layout.planes) + 1
    firsts = Counter(math.floor(atom[0] / length * size) for atom in domain.atoms)
    span = layout.order - 1 + margin
    return [
        sum(
            atoms
            for plane, atoms in firsts.items()
            if (plane + span - low) % size < high - low + span + margin
        )
        for low, high in itertools.pairwise(size * slab // slabs for slab in range(slabs + 1))
    ]


def count(system: Groups, shape: tuple[int, ...], slabs: int, layout: Layout) -> Counts:
    ranks, lengths, reach = math.prod(shape), system.lengths, layout.cutoff + layout.skin
    pme_ranks = [k * ranks // slabs - 1 for k in range(1, slabs + 1)]
    thinner = max(0, 1 / ranks - PME_WORK[layout.on_gpu] / slabs) if slabs < ranks else 1 / ranks
    shares = [thinner if rank in pme_ranks else 1 / ranks for rank in range(ranks)]
    domains = cut(system.groups, shares, shape, lengths, [])
    halos = [
        (sender, receiver, atoms)
        for (sender, source), (receiver, target) in itertools.permutations(enumerate(domains), 2)
        if target.atoms and imports(receiver, sender, shape)
        if (atoms := count_near(source, target.bounds, lengths, reach + layout.strays))
    ]
    # Against the direction of import, messages have only the atoms that bonded terms borrow.
    owner = {atom: rank for rank, domain in enumerate(domains) for atom in domain.atoms}
    loans = {(other, owner[first]) for first, other in system.ties if owner[first] != owner[other]}
    lent = Counter((owner[atom], borrower) for atom, borrower in loans)
    halos += [
        (sender, to, atoms) for (sender, to), atoms in sorted(lent.items()) if imports(sender, to, shape)
    ]
    # A message goes to every slab, even with no atoms, since its reply carries the slab's net force.
    pme_messages = [
        (sender, receiver, atoms)
        for sender, domain in enumerate(domains)
        for receiver, atoms in zip(
            pme_ranks, points_for_slabs(domain, slabs, lengths[0], layout), strict=True
        )
        if sender != receiver
    ]
    return Counts(shape, pme_ranks, [len(domain.atoms) for domain in domains], halos, pme_messages)
