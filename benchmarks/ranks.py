#!/usr/bin/env python3
"""What domain decomposition costs: one-thread ranks against one process with as many threads, on the CPU.

    benchmarks/ranks.py
    benchmarks/ranks.py --ranks 8 --tiling 2x2x2 --launcher 'srun -n'

The system and settings are those of dhfr.py, repeated along the cell's axes: 94,232 atoms by default. The two
programs take turns. The clock is mdout's, which leaves out start-up but not the first 100-200 steps, in which
the domains' boundaries settle.

On a shared host, whose speed changes within seconds, --slices lets the two runs of a turn alternate four
times a second. That needs mpirun, with all ranks on this host.
"""

import argparse
import statistics
from functools import partial

from harness.cases import tiled_dhfr
from harness.engines import Mdgpu, workplace
from harness.machine import MDGPU, command_line
from harness.slices import seconds_in_slices
from harness.tiling import tiling
from harness.timing import compare, positive, run_command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    command = partial(parser.add_argument, type=command_line, metavar="COMMAND")
    command("--mdgpu", default=[str(MDGPU)], help="default: build/mdgpu")
    command("--mdgpu-mpi", default=[f"{MDGPU}.mpi"], help="default: build/mdgpu.mpi")
    command("--launcher", default="mpirun --bind-to core -np", help="the count follows; default: %(default)s")
    parser.add_argument("--ranks", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--tiling", type=tiling, default="2x2x1", help="default: %(default)s")
    parser.add_argument("--steps", type=positive, default=300, help="default: %(default)s")
    parser.add_argument("--repeats", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--slices", action="store_true", help="see above")
    options = parser.parse_args()
    cores, on_cpu = str(options.ranks), ["--device", "cpu", "--threads"]
    commands = {
        "threads": [*options.mdgpu, *on_cpu, cores],
        "ranks": [*options.launcher, cores, *options.mdgpu_mpi, *on_cpu, "1"],
    }

    case = tiled_dhfr("tiled", options.tiling)
    print(f"{case.system.atoms:,} atoms on {cores} cores, {options.steps} steps a run", flush=True)
    with workplace() as place:
        engines = {name: Mdgpu(words, case, place) for name, words in commands.items()}
        for engine in engines.values():
            engine.prepare()
        if options.slices:  # The pauses would spoil the scaling account.
            turns = [seconds_in_slices(engines, options.steps) for _ in range(options.repeats)]
            ratios, account = [turn["threads"] / turn["ranks"] for turn in turns], ""
        else:
            rates = compare(engines, options.steps, options.repeats)
            ratios = [
                ranks / threads for ranks, threads in zip(rates["ranks"], rates["threads"], strict=True)
            ]
            account = engines["ranks"].scaling_account()
    print(
        f"The ranks reach {statistics.median(ratios):.3f} of the threads' speed "
        f"(median of the turns, from {min(ratios):.3f} to {max(ratios):.3f})\n"
    )
    print(account, end="")


if __name__ == "__main__":
    run_command(main)
