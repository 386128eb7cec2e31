"""The results of a run of the suite, and their JSON file."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .machine import Failed

FORMAT = 1
# The engines by their names in --engines, with a label and what their count counts.
FAMILIES = {
    "gpu": ("mdgpu GPU", ""),
    "openmm-cuda": ("OpenMM CUDA", ""),
    "gpu-ranks": ("mdgpu.mpi GPU", "rank"),
    "cpu": ("mdgpu CPU", "thread"),
    "cpu-ranks": ("mdgpu.mpi CPU", "rank"),
    "gromacs": ("GROMACS", "thread"),
    "openmm-cpu": ("OpenMM CPU", "thread"),
    "sander": ("sander", ""),
    "gpu-copies": ("mdgpu GPU in all", "replica"),
    "cpu-copies": ("mdgpu CPU in all", "replica"),
    "cpu-avx2": ("mdgpu CPU held to AVX2", "thread"),  # As conda-forge's GROMACS is.
}
ENERGY_TOLERANCE = 1e-3  # Of the first energy. Spline orders and dispersion corrections differ by less.


@dataclass
class Result:
    """One engine on one case."""

    engine: str
    count: int = 1
    variant: str = ""
    version: str = ""
    steps: int = 0
    ns_per_day: list[float] = field(default_factory=list)
    start_up_seconds: list[float] = field(default_factory=list)
    host_bytes: int | None = None
    device_bytes: int | None = None
    first_energy: float | None = None
    same_bits: bool | None = None  # For a variant or more ranks: whether the restarts were the plain runs'.
    departures: list[str] = field(default_factory=list)
    scaling_account: str = ""
    skipped: str = ""
    error: str = ""

    @property
    def label(self) -> str:
        name, unit = FAMILIES[self.engine]
        count = f", {self.count} {unit}{'s' * (self.count > 1)}" if unit else ""
        return f"{name}{count} {self.variant}".strip()

    @property
    def median(self) -> float:
        return statistics.median(self.ns_per_day)

    @property
    def spread(self) -> float:
        """The range, as a share of the median."""
        return (max(self.ns_per_day) - min(self.ns_per_day)) / self.median


@dataclass
class CaseResults:
    name: str
    title: str
    atoms: int
    step_ps: float
    mdin: str
    results: list[Result]

    def timed(self, *engines: str) -> list[Result]:
        """The plain runs of these engines that gave a rate."""
        return [r for r in self.results if r.engine in engines and r.ns_per_day and not r.variant]

    def find(self, engine: str, count: int = 1) -> Result | None:
        return next((result for result in self.timed(engine) if result.count == count), None)

    def step_seconds(self, result: Result) -> float:
        return 86.4 * self.step_ps / result.median

    def efficiency(self, result: Result) -> float | None:
        """Speed per thread or rank, against the same engine with the fewest."""
        fewest = min(self.timed(result.engine), key=lambda other: other.count, default=result)
        if result.variant or fewest is result or result.engine.endswith("-copies"):
            return None
        return result.median / result.count / (fewest.median / fewest.count)

    def energy_error(self, result: Result) -> float | None:
        """Against the first engine that gave an energy, as a share of that."""
        first = next((r.first_energy for r in self.results if r.first_energy), None)
        return None if first is None or result.first_energy is None else abs(result.first_energy / first - 1)

    def faults(self) -> list[str]:
        faults = []
        for result in self.results:
            if result.error:
                faults.append(f"{result.label}: {result.error}")
            if result.same_bits is False:
                faults.append(f"{result.label}: the restart differs from the plain run's")
            if not (error := self.energy_error(result) or 0) < ENERGY_TOLERANCE:
                faults.append(
                    f"{result.label}: the first energy is off by {error:.2%}, so the physics differs"
                )
        return [f"{self.name}, {fault}" for fault in faults]


@dataclass
class Suite:
    date: str
    commit: str
    hardware: dict[str, str]
    settings: dict[str, object]
    cases: list[CaseResults] = field(default_factory=list)

    def faults(self) -> list[str]:
        return [fault for case in self.cases for fault in case.faults()]

    def save(self, path: Path) -> None:
        """Replaces the file in one move, so that a kill leaves a whole one."""
        data = {"format": FORMAT, **asdict(self)}
        for case, case_data in zip(self.cases, data["cases"], strict=True):
            for result, result_data in zip(case.results, case_data["results"], strict=True):
                if result.ns_per_day:
                    result_data["summary"] = {"median": result.median, "spread": result.spread}
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(data, indent=1) + "\n")
        draft.replace(path)


def load(path: Path) -> Suite:
    try:
        data = json.loads(path.read_text())
        if data.pop("format") != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        for case in data["cases"]:
            for result in case["results"]:
                result.pop("summary", None)
            case["results"] = [Result(**result) for result in case["results"]]
        return Suite(**data | {"cases": [CaseResults(**case) for case in data["cases"]]})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Failed(f"{path} does not hold the suite's results: {error}") from None
