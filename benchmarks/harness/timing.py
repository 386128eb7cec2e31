"""Times engines one at a time and in turns, which spreads any other load on the machine evenly."""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from .cases import Case
from .engines import Engine, Mdgpu, Timing
from .machine import Failed, Skipped
from .results import Result

FEWEST_STEPS = 10
FIRST_GUESS = {True: 5e7, False: 1e5}  # Atom-steps a second on a GPU and off it, on the low side.


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Entry:
    """An engine on a case, with its results so far."""

    engine: Engine
    result: Result
    plain: "Entry | None" = None  # For a variant or more ranks: the entry whose steps and bits it must have.
    checks_energy: bool = False
    bits: str | None = None

    @property
    def running(self) -> bool:
        return not (self.result.error or self.result.skipped)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """One engine's failure, in whatever library, must not cost the others their results."""
        try:
            yield
        except Skipped as reason:
            self.result.skipped = str(reason)
        except Exception as error:
            self.result.error = (
                str(error) if isinstance(error, Failed) else f"{type(error).__name__}: {error}"
            )
            say(f"{self.engine.case.name}: {self.result.label} failed: {self.result.error}")

    def prepare(self) -> None:
        with self.guarded():
            self.engine.prepare()
            if self.checks_energy:
                self.result.first_energy = self.engine.first_energy()

    def record(self, timing: Timing) -> None:
        result, engine, self.bits = self.result, self.engine, timing.bits
        result.ns_per_day.append(timing.ns_per_day(engine.case.physics))
        result.version, result.departures = engine.version, engine.departures
        if timing.start_up is not None:
            result.start_up_seconds.append(timing.start_up)
        result.host_bytes = max(result.host_bytes or 0, timing.host_bytes or 0) or None
        result.device_bytes = max(result.device_bytes or 0, timing.device_bytes or 0) or None
        if self.plain and self.plain.bits:
            result.same_bits = result.same_bits is not False and self.bits == self.plain.bits
        if isinstance(engine, Mdgpu):
            result.scaling_account = engine.scaling_account()


def prepare_all(entries: Sequence[Entry], jobs: int) -> None:
    """The largest start first, since they decide how long it takes."""
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(Entry.prepare, sorted(entries, key=lambda entry: -entry.engine.case.system.atoms)))


class Pacer:
    """Finds the number of steps that lasts about `seconds`, with as few wasted runs as it can."""

    def __init__(self, seconds: float, steps: int | None) -> None:
        self.seconds, self.steps = seconds, steps
        self.latest: dict[str, tuple[int, float]] = {}  # Atoms and seconds a step, by label.

    def steps_for(self, step_seconds: float) -> int:
        """In whole hundreds where it can, so that every engine has its share of barostat moves."""
        steps = round(self.seconds / step_seconds)
        return round(steps, -2) if steps >= 100 else max(steps, FEWEST_STEPS)

    def first_run(self, entry: Entry) -> Timing:
        """Settles the entry's steps. Runs of under half the time only serve to find them."""
        result, atoms = entry.result, entry.engine.case.system.atoms
        copies = result.count if result.engine.endswith("-copies") else 1
        if fixed := self.steps or (entry.plain and entry.plain.result.steps):
            result.steps = fixed
            return entry.engine.run(fixed)
        speed = FIRST_GUESS["gpu" in result.engine or "cuda" in result.engine]
        known_atoms, step_seconds = self.latest.get(result.label, (20_000, 20_000 / speed))
        result.steps = self.steps_for(step_seconds * max(1, atoms / known_atoms) * copies)
        while True:
            timing = entry.engine.run(result.steps)
            self.latest[result.label] = atoms, timing.step_seconds
            if result.steps * timing.step_seconds * copies >= self.seconds / 2:
                return timing
            result.steps = self.steps_for(timing.step_seconds * copies)


def take_turns(case: Case, entries: Sequence[Entry], pacer: Pacer, repeats: int) -> Iterator[None]:
    """Yields after each timing."""
    for turn in range(repeats):
        for entry in (entry for entry in entries if entry.running):
            result = entry.result
            with entry.guarded():
                entry.record(entry.engine.run(result.steps) if turn else pacer.first_run(entry))
                say(f"{case.name}: {result.label}: {result.ns_per_day[-1]:.2f} ns/day, {result.steps} steps")
            yield


def compare(engines: Mapping[str, Engine], steps: int, repeats: int) -> dict[str, list[float]]:
    """For the single-purpose commands: prints each prepared engine's median and range, and returns all."""
    rates: dict[str, list[float]] = {name: [] for name in engines}
    for repeat in range(1, repeats + 1):
        for name, engine in engines.items():
            rates[name].append(engine.run(steps).ns_per_day(engine.case.physics))
            say(f"run {repeat}: {name} {rates[name][-1]:.2f}")
    for name, runs in rates.items():
        print(f"{name:8} {statistics.median(runs):9.2f} ns/day  (from {min(runs):.2f} to {max(runs):.2f})")
    return rates


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def run_command(main: Callable[[], int | None]) -> None:
    """Ends the program, with a message in place of a traceback for the errors that are expected."""
    try:
        sys.exit(main())
    except (Failed, Skipped, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
