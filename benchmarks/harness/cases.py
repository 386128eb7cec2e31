"""The suite's cases, cases from folders, and the store of the inputs that are made for them."""

import hashlib
import lzma
import math
import re
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path

from .machine import FRESH, ROOT, Failed
from .mdin import Physics, amend, grid_keywords, keywords, read_physics
from .tiling import Tiling, tile_restart, tile_topology

UNTILED = (1, 1, 1)
TOPOLOGY, START = "system.parm7", "system.rst7"  # The names in the store.


def read(path: Path, size: int = -1) -> bytes:
    with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as file:
        return file.read(size)


@dataclass(frozen=True)
class System:
    topology: Path
    start: Path
    tiling: Tiling = UNTILED

    @property
    def one_copy(self) -> "System":
        return replace(self, tiling=UNTILED)

    @cached_property
    def atoms(self) -> int:
        found = re.search(rb"%FLAG POINTERS(?:.*\n%)+.*\n([ \d]{7}\d)", read(self.topology, 1 << 16))
        if not found:
            raise Failed(f"{self.topology} is not a parm7 file")
        return int(found[1]) * math.prod(self.tiling)

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(self.topology.read_bytes() + self.start.read_bytes()).hexdigest()
        return f"{digest[:12]}-{'x'.join(map(str, self.tiling))}"

    def write(self, folder: Path) -> None:
        for name, source, tile in (
            (TOPOLOGY, self.topology, tile_topology),
            (START, self.start, tile_restart),
        ):
            data = read(source)
            tiled = data if self.tiling == UNTILED else tile(data.decode(), self.tiling).encode()
            (folder / name).write_bytes(tiled)


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    system: System
    mdin: str
    scaling: bool = False  # Whether threads and ranks are swept unasked.
    companions: dict[str, Path] = field(default_factory=dict)  # Further inputs, by their names in a run.

    @cached_property
    def physics(self) -> Physics:
        return read_physics(self.mdin)

    @property
    def is_alchemical(self) -> bool:
        return "icfe" in self.physics.beyond_peers

    def amended(self, cntrl: str = "", ewald: str = "") -> "Case":
        return replace(self, mdin=amend(self.mdin, cntrl, ewald))


class Store:
    """Folders of inputs that are slow to make. Each appears whole, even if the run is killed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        root.mkdir(parents=True, exist_ok=True)

    def folder(self, name: str, fill: Callable[[Path], None]) -> Path:
        """`fill` runs in a process of its own."""
        folder = self.root / name
        with self.locks[name]:
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=self.root) as scratch:
                    draft = Path(scratch) / name
                    draft.mkdir()
                    with ProcessPoolExecutor(1, FRESH) as pool:
                        pool.submit(fill, draft).result()
                    shutil.move(draft, folder)
        return folder

    def amber_files(self, system: System) -> Path:
        return self.folder(f"amber-{system.key}", partial(System.write, system))


INPUTS, SYSTEMS = ROOT / "inputs", ROOT / "tests" / "conformance" / "systems"
DHFR = System(INPUTS / "dhfr/dhfr.parm7.xz", INPUTS / "dhfr/dhfr.rst7.xz")
DHFR_HMR = replace(DHFR, topology=INPUTS / "dhfr/dhfr-hmr.parm7.xz")
PROTEIN = System(INPUTS / "dhfr/protein-hmr.parm7.xz", INPUTS / "dhfr/protein.rst7.xz")
CHITIN = System(INPUTS / "chitin/chitin.parm7", INPUTS / "chitin/chitin.rst7")
OPC = System(SYSTEMS / "opc-octahedron.parm7.xz", SYSTEMS / "opc-octahedron.rst7.xz", (2, 2, 2))
DHFR_GRID = (64, 64, 64)

COMMON = "irest=1, ntx=5, ntc=2, ntf=2, tol=0.000001, ntwx=1000, ntwr=0, ig=1,"
NVE = "ntb=1, cut=8, ntpr=1000,"
LANGEVIN = "ntt=3, temp0=300, gamma_ln=2,"
NPT = f"ntb=2, ntp=1, barostat=2, mcbarint=100, cut=8, ntpr=1000,\n  {LANGEVIN}"
USUAL = f"ntb=2, ntp=1, barostat=1, taup=2, cut=10, ntpr=500,\n  {LANGEVIN}"
SOFT_CORE = "icfe=1, ifsc=1, timask1='@1-30', scmask1='@1-30', clambda=0.5,"
MBAR = f"ifmbar=1, mbar_lambda={','.join(f'{k / 20:g}' for k in range(1, 21))},"
ALCHEMY = f"{NPT}\n  {SOFT_CORE}\n  ntpr=500, {MBAR}"
IMPLICIT = "ntb=0, igb=5, cut=999, rgbmax=999, ntpr=1000,"
GAMD, GAMD_FILES = "igamd=3, irest_gamd=1,", {"gamd-restart.dat": INPUTS / "dhfr/gamd-restart.dat"}
CONSTANT_PH, PH_FILES = "icnstph=1, ntcnstph=10, solvph=10,", {"cpin": INPUTS / "dhfr/protein.cpin"}
SALINE = f"{IMPLICIT} saltcon=0.1, {LANGEVIN}"


def built_in(name: str, title: str, system: System, fs: int, cntrl: str, grid: tuple[int, ...] = ()) -> Case:
    """`grid` is that of one copy."""
    mdin = f"{name}\n&cntrl\n  {COMMON}\n  dt={fs / 1000}, {cntrl}\n/\n"
    tiled = tuple(points * count for points, count in zip(grid, system.tiling, strict=False))
    return Case(name, f"{title}, {fs} fs", system, amend(mdin, ewald=grid_keywords(tiled)))


def tiled_dhfr(name: str, tiling: Tiling) -> Case:
    title = f"DHFR {'x'.join(map(str, tiling))}, NVE"
    return built_in(name, title, replace(DHFR_HMR, tiling=tiling), 4, NVE, DHFR_GRID)


# Slow before fast and small before large: each case's speed is the first guess at the next one's.
CASES = {
    case.name: case
    for case in (
        built_in("implicit", "DHFR's protein, igb=5, NVE", PROTEIN, 4, IMPLICIT),
        replace(
            built_in(
                "implicit-ph", "DHFR's protein, igb=5, constant pH", PROTEIN, 4, f"{SALINE} {CONSTANT_PH}"
            ),
            companions=PH_FILES,
        ),
        built_in("chitin", "Chitin, NPT", CHITIN, 2, NPT, (32, 48, 48)),
        built_in("opc", "A peptide in 4-site water, octahedron, NPT", OPC, 2, NPT, (36, 36, 36)),
        built_in("dhfr-usual", "DHFR, 10 A, Langevin, Berendsen", DHFR, 2, USUAL, DHFR_GRID),
        built_in("dhfr-ti", "DHFR, a 30-atom soft core, MBAR, NPT", DHFR, 2, ALCHEMY, DHFR_GRID),
        replace(
            built_in("dhfr-gamd", "DHFR, dual GaMD, NPT", DHFR, 2, f"{NPT} {GAMD}", DHFR_GRID),
            companions=GAMD_FILES,
        ),
        built_in("dhfr-npt-2fs", "DHFR, NPT", DHFR, 2, NPT, DHFR_GRID),
        built_in("dhfr-npt-4fs", "DHFR, NPT", DHFR_HMR, 4, NPT, DHFR_GRID),
        built_in("dhfr-nve-2fs", "DHFR, NVE", DHFR, 2, NVE, DHFR_GRID),
        replace(built_in("dhfr-nve-4fs", "DHFR, NVE", DHFR_HMR, 4, NVE, DHFR_GRID), scaling=True),
        tiled_dhfr("tiled-94k", (2, 2, 1)),
        replace(tiled_dhfr("tiled-377k", (4, 2, 2)), scaling=True),
        tiled_dhfr("tiled-1060k", (5, 3, 3)),
    )
}

# The first pattern that matches must match just one file.
MDIN_NAMES = ("mdin", "mdin.GPU", "mdin.CPU", "mdin.*", "*.mdin", "*.in")
TOPOLOGY_NAMES = ("prmtop", "parm7", "*.parm7", "*.prmtop", "prmtop.*", "*.parm7.xz", "*.top")
START_NAMES = ("inpcrd", "rst7", "*.rst7", "*.inpcrd", "inpcrd.*", "*.rst7.xz", "*.ncrst", "*.rst", "*.crd")


def find_input(folder: Path, what: str, patterns: Sequence[str]) -> Path:
    for pattern in patterns:
        found = sorted(path for path in folder.glob(pattern) if path.is_file())
        if len(found) > 1:
            names = ", ".join(path.name for path in found)
            raise Failed(f"{folder} has more than one {what} ({names}); name or link one as {patterns[0]}")
        if found:
            return found[0].absolute()
    raise Failed(f"{folder} has no {what}; it may be named {', '.join(patterns)}")


def from_folder(folder: Path) -> Case:
    """Runs happen elsewhere, so that nothing in the folder is overwritten."""
    mdin = find_input(folder, "mdin", MDIN_NAMES).read_text(errors="replace")
    system = System(
        find_input(folder, "topology", TOPOLOGY_NAMES), find_input(folder, "restart", START_NAMES)
    )
    companions = {"refc": (folder / "refc").absolute()} if (folder / "refc").is_file() else {}

    def localise(redirection: re.Match[str]) -> str:
        kind, path = redirection[1].upper(), folder / redirection[2]
        if kind == "DISANG":
            companions[kind] = path.absolute()
        return f"{kind}={kind}"

    mdin = re.sub(r"(?im)^[ \t]*(DISANG|DUMPAVE|LISTIN|LISTOUT) *= *(?!POUT\b)(\S+)", localise, mdin)
    if keywords(mdin).get("ig", "-1").startswith("-"):  # Runs must repeat, for the check of their bits.
        mdin = amend(mdin, "ig=1,")
    try:
        title = f"{system.topology.name}, {1000 * read_physics(mdin).step:g} fs"
        if not system.atoms:
            raise Failed("the topology has no atoms")
    except Failed as reason:
        raise Failed(f"{folder}: {reason}") from None
    return Case(str(folder), title, system, mdin, companions=companions)


def select(choices: Sequence[str]) -> list[Case]:
    """Each choice is a glob of the suite's names, or else a folder."""
    matches = {choice: [name for name in CASES if fnmatchcase(name, choice)] for choice in choices}
    cases = [case for name, case in CASES.items() if any(name in names for names in matches.values())]
    for choice in (choice for choice, names in matches.items() if not names):
        if not Path(choice).is_dir():
            raise Failed(f"{choice} is neither a folder nor one of the cases: {', '.join(CASES)}")
        cases.append(from_folder(Path(choice)))
    return cases
