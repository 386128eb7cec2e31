"""What every engine offers, and the engines that take Amber's files: mdgpu, mdgpu.mpi and sander."""

import hashlib
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from .cases import START, TOPOLOGY, Case, Store
from .machine import Failed, Skipped, Usage, execute, watching_card
from .mdin import Physics, amend, grid_keywords

KJ_PER_KCAL = 4.184


@dataclass
class Workplace:
    store: Store
    runs: Path
    timeout: float  # Seconds for one run of a program.

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.runs))


@contextmanager
def workplace(kept: Path | None = None, timeout: float = 86400) -> Iterator[Workplace]:
    """The inputs in `kept` serve later runs too."""
    if kept:
        kept.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="runs-", dir=kept) as scratch:
        runs = Path(scratch).absolute()
        yield Workplace(Store((kept or runs).absolute() / "inputs"), runs, timeout)


@dataclass
class Timing:
    step_seconds: float  # By the engine's own clock, which leaves start-up out.
    start_up: float | None = None  # The rest of the wall time.
    host_bytes: int | None = None
    device_bytes: int | None = None
    bits: str | None = None  # A digest of the restart.

    def ns_per_day(self, physics: Physics) -> float:
        return 86.4 * physics.step / self.step_seconds


class Engine(ABC):
    """One program, set up for one case."""

    def __init__(self, case: Case, place: Workplace) -> None:
        self.case, self.place, self.folder = case, place, place.new_folder()
        self.version = ""
        self.departures: list[str] = []  # Where its physics is not the case's.

    @abstractmethod
    def prepare(self) -> None:
        """Does whatever is slow and need not be timed. Other engines may be preparing meanwhile."""

    @abstractmethod
    def first_energy(self) -> float:
        """The potential energy of the starting coordinates in kcal/mol. Asked before any run."""

    @abstractmethod
    def run(self, steps: int) -> Timing: ...

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def refuse_beyond_peers(physics: Physics) -> None:
    if physics.beyond_peers:
        raise Skipped(f"is not set up for {', '.join(physics.beyond_peers)}")
    if not physics.isotropic:
        raise Skipped("is set up only for ntp=0 or 1")


def last_number(pattern: str, log: str) -> float:
    found = re.findall(rf"{pattern} *([-+]?\d[\d.]*(?:[eE][-+]?\d+)?)", log)
    if not found:
        raise Failed(f"the log lacks a figure that it should have, and ends: {' '.join(log[-300:].split())}")
    return float(found[-1])


class AmberLike(Engine):
    def __init__(self, command: Sequence[str], case: Case, place: Workplace) -> None:
        super().__init__(case, place)
        self.command = command
        self.environment: dict[str, str] = {}

    @property
    def mdout(self) -> str:
        return (self.folder / "mdout").read_text(errors="replace")

    def prepare(self) -> None:
        files = self.place.store.amber_files(self.case.system)
        links = {"prmtop": files / TOPOLOGY, "inpcrd": files / START, "refc": files / START}
        for name, target in (links | self.case.companions).items():
            (self.folder / name).symlink_to(target)

    def write_job(self, steps: int) -> None:
        (self.folder / "mdin").write_text(amend(self.case.mdin, f"nstlim={steps},"))
        for restart in self.folder.glob("restrt*"):  # Or mdgpu would go on with a run that timed out.
            restart.unlink()

    def execute(self, steps: int, environment: Mapping[str, str] | None = None) -> Usage:
        self.write_job(steps)
        variables = {**self.environment, **(environment or {})}
        return execute([*self.command, "-O"], self.folder, self.place.timeout, variables)

    def first_energy(self) -> float:
        self.execute(0, {"OMP_WAIT_POLICY": "passive"})  # The cores are shared meanwhile.
        return last_number("EPtot *=", self.mdout.partition("A V E R A G E S")[0])

    def step_seconds(self, mdout: str) -> float:
        """mdout's seconds/ns has more digits than its ns/day."""
        return last_number("seconds/ns =", mdout) * self.case.physics.step / 1000


class Mdgpu(AmberLike):
    def __init__(self, command: Sequence[str], case: Case, place: Workplace, card: str = "") -> None:
        super().__init__(command, case, place)
        self.card = card  # The UUID of the GPU whose memory is watched.

    def run(self, steps: int) -> Timing:
        rises: list[int] = []
        with watching_card(self.card, rises) if self.card else nullcontext():
            usage = self.execute(steps)
        seconds = self.step_seconds(self.mdout)
        start_up = usage.seconds - steps * seconds
        return Timing(seconds, start_up, usage.host_bytes, max([0, *rises]) or None, self.restart_digest())

    def restart_digest(self) -> str:
        bits = hashlib.sha256()
        with (self.folder / "restrt").open("rb") as restart:
            while block := restart.read(1 << 20):
                bits.update(block)
        return bits.hexdigest()

    def scaling_account(self) -> str:
        """With mdout's lines on the domains, the links and their trial."""
        lines = r"Running on \d+ ranks|Rank 0 reaches|In a trial|Warning: running by MPI"
        pattern = rf"^\| (?:{lines}).*\n|^\| Scaling account.*\n(?:\|.*\n)*"
        return "".join(re.findall(pattern, self.mdout, re.MULTILINE))


class Copies(AmberLike):
    """Several copies of a case in one process. Their step is the slowest copy's, shared out among all.

    Those of a free-energy calculation are the windows of a ladder.
    """

    def __init__(self, command: Sequence[str], copies: int, case: Case, place: Workplace) -> None:
        flag = "--lambdas" if case.is_alchemical and copies > 1 else "--replicas"
        super().__init__([*command, flag, str(copies)], case, place)
        self.copies = copies

    def run(self, steps: int) -> Timing:
        self.execute(steps)
        logs = [(self.folder / f"mdout.{k:03}").read_text(errors="replace") for k in range(self.copies)]
        return Timing(max(map(self.step_seconds, logs)) / self.copies)


class Sander(AmberLike):
    def prepare(self) -> None:
        super().prepare()
        if "AMBERHOME" not in os.environ and (program := shutil.which(self.command[0])):
            self.environment["AMBERHOME"] = str(Path(program).resolve().parents[1])

    def run(self, steps: int) -> Timing:
        self.execute(steps)
        self.version = "".join(re.findall(r"Amber +(\d+) +SANDER", self.mdout)[:1])
        return Timing(self.step_seconds(self.mdout))


def with_grid(case: Case, mdgpu: Sequence[str], place: Workplace) -> Case:
    """Engines choose different PME grids, so an mdin that leaves the choice open gets mdgpu's."""
    if not case.physics.periodic or all(case.physics.grid):
        return case
    engine = Mdgpu([*mdgpu, "--device", "cpu"], case, place)
    engine.prepare()
    engine.execute(0)
    grid = tuple(int(last_number(f"NFFT{axis} =", engine.mdout)) for axis in (1, 2, 3))
    engine.close()
    return case.amended(ewald=grid_keywords(grid))
