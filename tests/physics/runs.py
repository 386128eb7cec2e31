"""Runs the validation's jobs, and gives estimates their errors."""

import argparse
import lzma
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
CONFORMANCE = HERE.parent / "conformance"
BLOCKS = 20


def engine_from(command):
    """The jobs run in folders of their own, so paths are made absolute."""
    words = shlex.split(command)
    return [str(Path(word).absolute()) if "/" in word and Path(word).is_file() else word for word in words]


def make_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engine", type=engine_from, help="the command, with any flags of its own")
    parser.add_argument("folder", type=Path)
    return parser


def format_table(title, header, rows):
    """Each row ends with whether it passed."""
    lines = [[*header, "Holds"], ["---"] * (len(header) + 1)]
    lines += [[*cells, "yes" if passed else "**NO**"] for *cells, passed in rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


class Runner:
    def __init__(self, engine, folder, share, pool):
        self.engine, self.folder, self.share, self.pool = engine, folder, share, pool

    def run(self, folder, *flags):
        done = subprocess.run([*self.engine, *flags], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{folder}: {done.stderr}")
        return done.stdout

    def dynamics(self, name, system, picoseconds, dt, interval, cntrl, ewald="", settling="", flags=()):
        """Returns a future of the energy log, with a row every `interval` steps.

        `settling` has the settings of a run that goes before, a twentieth as long or 10,000 steps.
        """
        folder = self.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        for target, kind in (("prmtop", "parm7"), ("inpcrd", "rst7")):
            (folder / target).write_bytes(lzma.decompress(Path(f"{system}.{kind}.xz").read_bytes()))
        steps = round(self.share * picoseconds / dt)
        interval = max(1, min(interval, steps // (5 * BLOCKS)))
        common = f"{name}\n&cntrl\n  irest=1, ntx=5, dt={dt}, ntpr={interval}, ntc=2, ntf=2, cut=8, ig=1,\n"
        (folder / "mdin").write_text(f"{common}  nstlim={steps}, {cntrl}\n/\n&ewald {ewald} /\n")

        def work():
            if settling:
                (folder / "settle.in").write_text(
                    f"{common}  nstlim={max(steps // 20, 10_000)}, {settling}\n/\n"
                )
                self.run(folder, "--resume", "-i", "settle.in", "-o", "settle.out", "-r", "settled")
            start = "settled" if settling else "inpcrd"
            self.run(folder, "--resume", "-c", start, "--energy-log", "energies.csv", *flags)
            log = np.genfromtxt(folder / "energies.csv", delimiter=",", names=True, deletechars="")
            return log[len(log) // 20 :]  # The start is for settling.

        return self.pool.submit(work)


@dataclass
class Estimate:
    value: float
    error: float  # one standard error

    def __format__(self, spec):
        return f"{self.value:{spec}} ± {self.error:{spec}}"

    def agrees(self, expected, allowance=0.0):
        return abs(self.value - expected) <= allowance + 4 * self.error


def jackknife(estimator, *series):
    """The error is from leaving out each block in turn, so it allows for correlation within blocks."""
    blocks = [np.array_split(samples, BLOCKS) for samples in series]
    without = [estimator(*(np.concatenate(b[:k] + b[k + 1 :]) for b in blocks)) for k in range(BLOCKS)]
    return Estimate(estimator(*series), np.sqrt((BLOCKS - 1) * np.var(without, axis=0)))
