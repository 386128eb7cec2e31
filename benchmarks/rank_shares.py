#!/usr/bin/env python3
"""The work and the memory of several one-thread ranks on the CPU, as shares of one process's.

    benchmarks/rank_shares.py
    benchmarks/rank_shares.py --ranks 4 --pme-ranks 2 --tiling 2x2x2

The system and settings are those of dhfr.py, repeated along the cell's axes: 376,928 atoms by default.
Work is counted in samples of `perf record`, without those of waiting, so the ranks may outnumber the cores.
The samples of a short run are subtracted, to leave out start-up. The restarts must have the same bits.
"""

import argparse
import re
import statistics
import sys
from functools import partial
from pathlib import Path

from harness.cases import tiled_dhfr
from harness.engines import Mdgpu, workplace
from harness.machine import MDGPU, Failed, command_line, output_of
from harness.tiling import tiling
from harness.timing import positive, run_command

SHORT_RUN = 20  # steps
RECORD = ["perf", "record", "-F", "1000", "-o", "perf.data"]
# Runs the rest of the command line, and leaves its peak memory in a file.
WATCH_MEMORY = """
import os, sys
child = os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss, file=open(f"peak.{child}", "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""
# Work outside the program: mathematics, copying messages, and new pages.
LIBRARY_WORK = re.compile(r"libm\.|memmove|memset|_copy_to_iter|follow_page|user_pages|post_alloc")


def samples_of_work(record: Path) -> int:
    report = output_of("perf", "report", "-i", record, "--stdio", "-n", "--sort", "dso,sym")
    rows = re.findall(r"^ *[\d.]+% +(\d+) +(.*)", report, re.MULTILINE)
    if not rows:
        raise Failed("perf has recorded nothing")
    return sum(
        int(samples)
        for samples, place in rows
        if (place.startswith("mdgpu") and "MpiCommunicator" not in place) or LIBRARY_WORK.search(place)
    )


def measure(engine: Mdgpu, steps: int) -> tuple[int, float]:
    """Returns the samples of work in these steps, and the median peak memory of the processes."""
    engine.prepare()
    engine.execute(SHORT_RUN)
    start_up = samples_of_work(engine.folder / "perf.data")
    for peak in engine.folder.glob("peak.*"):
        peak.unlink()
    engine.execute(SHORT_RUN + steps)
    peaks = [int(peak.read_text()) for peak in engine.folder.glob("peak.*")]
    return samples_of_work(engine.folder / "perf.data") - start_up, statistics.median(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    command = partial(parser.add_argument, type=command_line, metavar="COMMAND")
    command("--mdgpu", default=[str(MDGPU)], help="default: build/mdgpu")
    command("--mdgpu-mpi", default=[f"{MDGPU}.mpi"], help="default: build/mdgpu.mpi")
    launcher = "mpirun --oversubscribe --bind-to none -np"
    command("--launcher", default=launcher, help="the count follows; default: %(default)s")
    parser.add_argument("--ranks", type=positive, default=8, help="default: %(default)s")
    parser.add_argument("--pme-ranks", type=positive, help="default: all")
    parser.add_argument("--tiling", type=tiling, default="4x2x2", help="default: %(default)s")
    parser.add_argument("--steps", type=positive, default=100, help="default: %(default)s")
    options = parser.parse_args()
    watch, on_cpu = [sys.executable, "-S", "-c", WATCH_MEMORY], ["--device", "cpu", "--threads", "1"]
    pme_ranks = ["--pme-ranks", str(options.pme_ranks or options.ranks)]
    commands = [
        [*RECORD, *watch, *options.mdgpu, *on_cpu],
        [*RECORD, *options.launcher, str(options.ranks), *watch, *options.mdgpu_mpi, *on_cpu, *pme_ranks],
    ]

    case = tiled_dhfr("tiled", options.tiling)
    with workplace() as place:
        engines = [Mdgpu(words, case, place) for words in commands]
        (work, memory), (ranks_work, rank_memory) = (measure(engine, options.steps) for engine in engines)
        if len({engine.restart_digest() for engine in engines}) > 1:
            raise Failed("the ranks' restart differs from one process's")
    print(
        f"On {case.system.atoms:,} atoms, {options.ranks} ranks do {ranks_work / work:.3f} times the work of "
        f"one process, and their median takes {rank_memory / memory:.3f} of its memory. The bits are the same"
    )


if __name__ == "__main__":
    run_command(main)
