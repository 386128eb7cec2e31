"""A MODEL of the 377,000-atom case on many GPUs: counted messages, one GPU's times, and link figures."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from .cases import CASES
from .decomposition import PME_WORK, Counts, Layout, advised_pme_ranks, choose_shape, count, read_groups
from .report import describe_host, figure, literal, table
from .results import Suite

SMALL, LARGE = "dhfr-nve-4fs", "tiled-377k"
RANKS = (2, 4, 8, 12, 16, 24, 32, 48)
SKIN = 2.0  # Angstroms, as on a GPU.
STRAYS = 1.5  # Angstroms: half of what they reach between migrations (mpi/subdomain.cpp).
HALO_COST = 0.25  # Of an owned atom's, for packing, sorting and emptier tiles. Assumed.
# Bytes for an atom, there and back, and for a point of the transformed grid.
POSITION, FORCE, PME_POINT, PME_FORCE, WAVE = 24, 24, 16, 12, 8


@dataclass
class Link:
    name: str
    exchange_us: float
    message_us: float
    gb_per_s: float
    source: str

    def seconds(self, sizes: Iterable[float]) -> float:
        """For one rank to take in these messages, which it does one after another."""
        each = [1e-6 * self.message_us + 1e-9 * size / self.gb_per_s for size in sizes]
        return 1e-6 * self.exchange_us + sum(each) if each else 0


LINKS = (
    Link(
        "NVLink",
        5,
        3,
        370,
        "Bandwidth between two H100s, https://github.com/NVIDIA/nccl/issues/1264; times assumed",
    ),
    Link(
        "PCIe",
        5,
        6,
        24,
        "A card's share of the bandwidth, and the latency of a read, with all cards busy on PCIe 5.0, "
        "https://github.com/lukealonso/p2pmark; exchange time assumed",
    ),
    Link(
        "InfiniBand",
        20,
        2,
        21,
        "A nominal 400 Gbit/s for each card, in series with 37 GB/s through host memory, "
        "https://github.com/NVIDIA/nccl/issues/1264; times assumed",
    ),
)

METHOD = f"""\
One GPU's step is taken as a fixed time plus a time for each atom, from {SMALL} and {LARGE}.
PME is taken to be {PME_WORK[True]:.0%} of the time for atoms, and has that share of the ranks.
A halo atom costs {HALO_COST:g} of an owned one. A step lasts as long as the slower of two paths:

- A domain: its work, the part of its halo's arrival that the work does not hide, and the halo's forces.
- A slab: its rank's work, the atoms' arrival, two transposes, and their forces.

Atoms, halos and messages are counted from the coordinates by the rules of `mdgpu.mpi`, for its first cuts,
a skin of {SKIN:g} A and strays of {STRAYS:g} A. Each count is the largest of any rank. Messages and bytes are
those that come in during a step, with replies and transposes.

The model leaves out the exchanges at list builds and migrations, the agreement on the lists in each step,
and that ranks launch kernels without graphs. It gives every two ranks the same link, though `mdgpu.mpi` uses
NVLink and PCIe only within a host. With many ranks the assumed time for a message decides the result, and the
order of the links.
"""


@dataclass
class OneGpu:
    fixed: float  # Seconds in every step.
    per_atom: float

    def seconds(self, atoms: float) -> float:
        return self.fixed + self.per_atom * atoms


def fit_one_gpu(suite: Suite) -> OneGpu | None:
    points = {
        case.atoms: case.step_seconds(result)
        for case in suite.cases
        if case.name in (SMALL, LARGE) and (result := case.find("gpu"))
    }
    if len(points) < 2:
        return None
    slope, intercept = statistics.linear_regression(list(points), list(points.values()))
    fixed = min(max(intercept, 0), points[max(points)]) if slope > 0 else points[max(points)]
    return OneGpu(fixed, (points[max(points)] - fixed) / max(points))


@dataclass
class Inbox:
    """The sizes in bytes of what one rank takes in during a step."""

    positions: list[float]
    forces: list[float]
    pme_points: list[float]
    pme_forces: list[float]
    waves: list[float]  # In each of two transposes.

    @property
    def all(self) -> list[float]:
        return self.positions + self.forces + self.pme_points + self.pme_forces + 2 * self.waves


def inboxes(counts: Counts, grid: tuple[int, ...]) -> list[Inbox]:
    boxes, slabs = [Inbox([], [], [], [], []) for _ in counts.atoms], len(counts.pme_ranks)
    for sender, receiver, atoms in counts.halo_messages:
        boxes[receiver].positions.append(POSITION * atoms)
        boxes[sender].forces.append(FORCE * atoms)
    for sender, receiver, atoms in counts.pme_messages:
        boxes[receiver].pme_points.append(PME_POINT * atoms)
        boxes[sender].pme_forces.append(PME_FORCE * atoms)
    for rank in counts.pme_ranks:
        boxes[rank].waves = [WAVE * grid[0] * grid[1] * (grid[2] // 2 + 1) / slabs**2] * (slabs - 1)
    return boxes


def step_seconds(counts: Counts, boxes: list[Inbox], gpu: OneGpu, link: Link) -> float:
    pme_share = PME_WORK[True]
    slab = pme_share * sum(counts.atoms) / len(counts.pme_ranks)
    last_forces = max(link.seconds(box.pme_forces) for box in boxes)
    paths = []
    for rank, box in enumerate(boxes):
        own = (1 - pme_share) * (counts.atoms[rank] + HALO_COST * counts.halo(rank))
        work = gpu.seconds(own + slab * (rank in counts.pme_ranks))
        unhidden = max(0, link.seconds(box.positions) - gpu.per_atom * own)
        paths.append(work + unhidden + link.seconds(box.forces))
        if rank in counts.pme_ranks:
            paths.append(work + link.seconds(box.pme_points) + 2 * link.seconds(box.waves) + last_forces)
    return max(paths)


@dataclass
class Row:
    ranks: int
    pme_ranks: int
    shape: tuple[int, ...]
    atoms: int
    halo: int
    messages: int
    bytes: float
    ns_per_day: dict[str, float]  # By link.


@dataclass
class Projection:
    label: str
    basis: str
    measured_ns_per_day: float  # On one GPU.
    one_gpu: OneGpu
    links: tuple[Link, ...]
    rows: list[Row]


def project(suite: Suite, rank_counts: Iterable[int] = RANKS) -> Projection | None:
    """None unless the suite timed both cases on a GPU."""
    gpu, case = fit_one_gpu(suite), CASES[LARGE]
    if not gpu:
        return None
    physics, system, rows = case.physics, read_groups(case.system), []
    layout = Layout(physics.cutoff, SKIN, physics.grid[0], physics.order, on_gpu=True, strays=STRAYS)
    for ranks in rank_counts:
        shape = choose_shape(ranks, system.lengths, physics.cutoff + SKIN)
        counts = count(system, shape, advised_pme_ranks(ranks, on_gpu=True), layout)
        boxes = inboxes(counts, physics.grid)
        rows.append(
            Row(
                ranks=ranks,
                pme_ranks=len(counts.pme_ranks),
                shape=counts.shape,
                atoms=max(counts.atoms),
                halo=max(map(counts.halo, range(ranks))),
                messages=max(len(box.all) for box in boxes),
                bytes=max(sum(box.all) for box in boxes),
                ns_per_day={
                    link.name: 86.4 * physics.step / step_seconds(counts, boxes, gpu, link) for link in LINKS
                },
            )
        )
    label = f"MODEL, not a measurement: {case.system.atoms:,} atoms on several GPUs"
    basis = f"{describe_host(suite)}, with mdgpu at {suite.commit}"
    return Projection(label, basis, 86.4 * physics.step / gpu.seconds(case.system.atoms), gpu, LINKS, rows)


def format_projection(projection: Projection) -> str:
    gpu, one = projection.one_gpu, projection.measured_ns_per_day
    counted = ["Ranks", "With PME", "Domains", "Atoms", "Halo", "Messages", "kB"]
    rows = [
        [
            *map(str, (row.ranks, row.pme_ranks, "x".join(map(str, row.shape)))),
            *(f"{n:,.0f}" for n in (row.atoms, row.halo, row.messages, row.bytes / 1000)),
            *(f"{figure(rate)} ({rate / one / row.ranks:.0%})" for rate in row.ns_per_day.values()),
        ]
        for row in projection.rows
    ]
    links = [
        [link.name, *(f"{x:g}" for x in (link.exchange_us, link.message_us, link.gb_per_s)), link.source]
        for link in projection.links
    ]
    parts = [
        f"# {projection.label}\n",
        f"Only one GPU was measured: {figure(one)} ns/day, or {1e6 * gpu.fixed:.0f} us a step and "
        f"{1e9 * gpu.per_atom:.2f} ns an atom, on {literal(projection.basis)}.\n"
        "The last columns are modelled ns/day, with the efficiency.\n",
        table([*counted, *(f"Model: {link.name}" for link in projection.links)], rows),
        f"## Method\n\n{METHOD}",
        table(["Link", "us an exchange", "us a message", "GB/s", "Source"], links),
    ]
    return "\n".join(parts)
