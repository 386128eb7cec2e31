#!/usr/bin/env python3
"""ns/day of mdgpu and the peers that are installed, side by side with the same physics.

    benchmarks/suite.py                                  every case, on every engine that is found
    benchmarks/suite.py 'dhfr-*' my-job/ --engines cpu gromacs --threads 1 2
    benchmarks/suite.py dhfr-nve-4fs --engines gpu --variant '--skin 1.5' --variant --no-graphs
    benchmarks/suite.py --redraw results/results.json    the tables and plots again

It writes results.md, results.json and plots. OpenMM, ParmEd (for GROMACS) and matplotlib are taken from the
Python that runs this file. The exit status is 1 if an engine failed, or the energies or bits differ.
"""

import argparse
import datetime
import importlib.util
import math
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import machine
from harness.cases import CASES, Case, select
from harness.engines import Workplace, with_grid, workplace
from harness.lineup import Lineup
from harness.machine import Failed
from harness.report import format_report, table
from harness.results import FAMILIES, CaseResults, Suite, load
from harness.timing import Pacer, positive, prepare_all, run_command, say, take_turns


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def flags(text: str) -> str:
    if not shlex.split(text):
        raise ValueError(text)
    return text


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", default=["*"], metavar="CASE", help="a name, a glob of names, or a folder")
    add("--list", action="store_true", help="print the cases")
    add("--redraw", type=Path, metavar="JSON", help="run nothing, but report these results")
    add("--out", type=Path, metavar="FOLDER", help="default: results, or the folder of --redraw")
    add("--no-plots", action="store_true")
    add("--work", type=Path, metavar="FOLDER", help="run here, and keep the prepared inputs for next time")
    add("--engines", nargs="+", choices=list(FAMILIES), metavar="NAME", help=", ".join(FAMILIES))
    add("--threads", nargs="+", type=positive, metavar="N", help="default: all cores, or 1, 2, 4...")
    add("--ranks", nargs="+", type=positive, metavar="N", help="default: 1, 2, 4... up to the GPUs or cores")
    add("--copies", nargs="+", type=positive, metavar="N", help="on one device; default: 1, 2, 4 and 8")
    add(
        "--variant",
        action="append",
        default=[],
        type=flags,
        metavar="FLAGS",
        help="also time mdgpu with these",
    )
    add("--seconds", type=seconds, default=10, help="the length of one timing; default: %(default)s")
    add("--steps", type=positive, help="in place of --seconds")
    add("--repeats", type=positive, default=3, help="default: %(default)s")
    add("--jobs", type=positive, default=machine.CORES, help="cases prepared at once; default: the cores")
    add("--timeout", type=seconds, default=3600, help="for any one run; default: %(default)s s")
    command = partial(add, type=machine.command_line, metavar="COMMAND")
    command("--mdgpu", default=[str(machine.MDGPU)], help="default: build/mdgpu")
    command("--mdgpu-mpi", help="default: beside mdgpu")
    launcher = [machine.MPIRUN, "--bind-to", "none", "-np"]
    command("--launcher", default=launcher, help="the count follows; default: mpirun --bind-to none -np")
    command("--gmx", default=["gmx"], help="default: gmx")
    command("--sander", default=["sander"], help="default: sander")
    # argparse would take a variant that is one bare flag for a flag of its own.
    words = iter(arguments)
    options = parser.parse_args([f"{w}={next(words, '')}" if w == "--variant" else w for w in words])
    if options.variant and options.engines and not {"gpu", "cpu"} & set(options.engines):
        parser.error("--variant needs gpu or cpu among the --engines")
    return options


def make_lineup(options: argparse.Namespace) -> Lineup:
    if not shutil.which(options.mdgpu[0]):
        raise Failed(f"{options.mdgpu[0]} was not found; build it, or give --mdgpu")
    listing = machine.output_of(*options.mdgpu, "--list-devices")
    return Lineup(
        mdgpu=options.mdgpu,
        mdgpu_mpi=options.mdgpu_mpi or [f"{options.mdgpu[0]}.mpi", *options.mdgpu[1:]],
        launcher=options.launcher,
        gmx=options.gmx,
        sander=options.sander,
        gpus=machine.gpus_in(listing),
        first_card=machine.first_uuid_in(listing),
        threads=options.threads,
        ranks=options.ranks,
        copies=options.copies,
        variants=options.variant,
    )


def measure(cases: Sequence[Case], options: argparse.Namespace, place: Workplace) -> Suite:
    lineup, pacer = make_lineup(options), Pacer(options.seconds, options.steps)
    families = (
        [name for name in FAMILIES if name in options.engines] if options.engines else lineup.installed()
    )
    if not options.engines:
        say(f"Not found, or not of use here: {', '.join(name for name in FAMILIES if name not in families)}")
    settings = {name: vars(options)[name] for name in ("seconds", "steps", "repeats")}
    suite = Suite(
        date=datetime.date.today().isoformat(),
        commit=machine.commit(),
        hardware=machine.describe_hardware(lineup.gpus),
        settings=settings | {"command": shlex.join(sys.argv)},
    )
    cases = [with_grid(case, lineup.mdgpu, place) for case in cases]
    for first in range(0, len(cases), options.jobs):
        batch, start = cases[first : first + options.jobs], time.monotonic()
        lineups = [lineup.entries(families, bool(options.engines), case, place) for case in batch]
        everyone = [entry for entries in lineups for entry in entries]
        with ExitStack() as cleanup:
            for entry in everyone:
                cleanup.callback(entry.engine.close)
            prepare_all(everyone, options.jobs)
            say(f"Prepared {', '.join(case.name for case in batch)} in {time.monotonic() - start:.0f} s")
            for case, entries in zip(batch, lineups, strict=True):
                results = [entry.result for entry in entries]
                suite.cases.append(
                    CaseResults(
                        case.name, case.title, case.system.atoms, case.physics.step, case.mdin, results
                    )
                )
                for _ in take_turns(case, entries, pacer, options.repeats):
                    suite.save(options.out / "results.json")
    suite.save(options.out / "results.json")
    return suite


def publish(suite: Suite, options: argparse.Namespace) -> None:
    report = format_report(suite)
    (options.out / "results.md").write_text(report)
    print(report, end="", flush=True)
    if options.no_plots:
        return
    if not importlib.util.find_spec("matplotlib"):
        say("There are no plots, since this Python lacks matplotlib; --redraw makes them later")
        return
    from harness.plots import draw

    draw(suite, options.out)


def main() -> int:
    options = parse(sys.argv[1:])
    if options.list:
        rows = [[case.name, f"{case.system.atoms:,}", case.title] for case in CASES.values()]
        print(table(["Case", "Atoms", "What it is"], rows), end="")
        return 0
    options.out = options.out or (options.redraw.parent if options.redraw else Path("results"))
    if options.redraw:
        suite = load(options.redraw)
        options.out.mkdir(parents=True, exist_ok=True)
    else:
        cases = select(options.cases)
        machine.extend_search_paths()
        options.out.mkdir(parents=True, exist_ok=True)
        with workplace(options.work, options.timeout) as place:
            suite = measure(cases, options, place)
    publish(suite, options)
    return int(bool(suite.faults()))


if __name__ == "__main__":
    run_command(main)
