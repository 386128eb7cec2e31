"""Which engines a host has, and which of them run a case at which counts of threads or ranks."""

import importlib.util
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .cases import Case
from .engines import Copies, Engine, Mdgpu, Sander, Workplace
from .gromacs_engine import Gromacs
from .machine import CORES
from .openmm_engine import OpenMM, platforms
from .results import FAMILIES, Result
from .timing import Entry


def doublings(most: int) -> list[int]:
    return sorted({most, *(2**power for power in range(most.bit_length()))})


@dataclass
class Lineup:
    mdgpu: list[str]
    mdgpu_mpi: list[str]
    launcher: list[str]
    gmx: list[str]
    sander: list[str]
    gpus: Sequence[str]
    first_card: str  # Its UUID.
    threads: Sequence[int] | None
    ranks: Sequence[int] | None
    copies: Sequence[int] | None
    variants: Sequence[str]

    def installed(self) -> list[str]:
        openmm, mpi = platforms(), shutil.which(self.launcher[0]) and shutil.which(self.mdgpu_mpi[0])
        found = {
            "gpu": self.gpus,
            "openmm-cuda": self.gpus and "CUDA" in openmm,
            "gpu-ranks": mpi and len(self.gpus) > 1,
            "cpu": True,
            "cpu-ranks": mpi and CORES > 1,
            "gromacs": shutil.which(self.gmx[0]) and importlib.util.find_spec("parmed"),
            "openmm-cpu": "CPU" in openmm,
            "sander": shutil.which(self.sander[0]),
            "gpu-copies": self.gpus,
            "cpu-copies": not self.gpus,
        }
        found["cpu-avx2"] = found["gromacs"] and "avx512f" in Path("/proc/cpuinfo").read_text()
        return [name for name in FAMILIES if found[name]]

    def counts(self, family: str, case: Case, named: bool) -> Sequence[int]:
        """Unless asked, only the cases for scaling have sweeps, since those take long."""
        if family.endswith("-ranks"):
            most = len(self.gpus) if family == "gpu-ranks" else CORES
            return self.ranks or (doublings(max(most, 1)) if case.scaling or named else [])
        if family.endswith("-copies") and case.is_alchemical:
            return self.copies or [1, 12]
        if family.endswith("-copies"):
            return self.copies or (doublings(8) if case.name == "dhfr-nve-4fs" or named else [])
        if family == "openmm-cpu":
            return [max(self.threads or [CORES])]
        if family in ("cpu", "cpu-avx2", "gromacs"):
            return self.threads or (doublings(CORES) if case.scaling else [CORES])
        return [1]

    def engine(self, result: Result, case: Case, place: Workplace) -> Engine:
        count, variant = str(result.count), shlex.split(result.variant)
        match result.engine:
            case "gpu":  # The card that OpenMM takes.
                return Mdgpu([*self.mdgpu, "--device", "0", *variant], case, place, self.first_card)
            case "cpu" | "cpu-avx2":
                variant += ["--tune", "simd=avx2"] if result.engine == "cpu-avx2" else []
                return Mdgpu([*self.mdgpu, "--device", "cpu", "--threads", count, *variant], case, place)
            case "gpu-ranks" | "cpu-ranks":
                on_gpu = result.engine == "gpu-ranks"
                flags = ["--device", "gpu"] if on_gpu else ["--device", "cpu", "--threads", "1"]
                return Mdgpu([*self.launcher, count, *self.mdgpu_mpi, *flags], case, place)
            case "gpu-copies":
                return Copies([*self.mdgpu, "--device", "0"], result.count, case, place)
            case "cpu-copies":
                threads = str(max(self.threads or [CORES]))
                return Copies(
                    [*self.mdgpu, "--device", "cpu", "--threads", threads], result.count, case, place
                )
            case "gromacs":
                return Gromacs(self.gmx, result.count, case, place)
            case "sander":
                return Sander(self.sander, case, place)
        return OpenMM("CUDA" if result.engine == "openmm-cuda" else "CPU", result.count, case, place)

    def entries(self, families: Sequence[str], named: bool, case: Case, place: Workplace) -> list[Entry]:
        """Variants go to the GPU, or without one to the most threads."""
        entries = []
        for family in families:
            counts = sorted(set(self.counts(family, case, named)))
            fewest_ranks = None
            for count in counts:
                result = Result(family, count)
                checks = count == counts[-1] and not family.endswith(("-ranks", "-copies"))
                entries.append(Entry(self.engine(result, case, place), result, fewest_ranks, checks))
                if family.endswith("-ranks"):
                    fewest_ranks = fewest_ranks or entries[-1]
            if family == ("gpu" if "gpu" in families else "cpu"):
                plain = entries[-1]
                for variant in self.variants:
                    result = Result(family, plain.result.count, variant)
                    entries.append(Entry(self.engine(result, case, place), result, plain))
        return entries
