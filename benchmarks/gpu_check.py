#!/usr/bin/env python3
"""Checks and times mdgpu on a GPU host in under 10 minutes, offline, from the bundle or from a checkout.

Every stage has a time limit and a log of its own, and runs whatever became of the earlier ones. The folder
gets summary.txt, logs.tar.xz, and a .json and a .md from each of the stages suite, copies, scaling and sweep.
The stages for mdgpu.mpi put two ranks on one GPU, but for several-cards and scaling, which take all.
The exit status is 0 only if none failed.
"""

import argparse
import re
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import machine
from harness.machine import CORES, Failed, Skipped
from harness.timing import positive
from stages import links, methods, one_gpu, sanitizers, speeds
from stages.stage import Stage

# Name, share of the time in seconds, and the function that returns the outcome. The shares are
# unmeasured. A stage may take as much again, or 30 s more, if that leaves later ones their shares of --limit.
STAGES: list[tuple[str, int, Callable[[Stage], str]]] = [
    ("devices", 10, one_gpu.list_devices),
    ("start-up", 30, one_gpu.start_up),
    ("coarse-grid", 5, one_gpu.coarse_grid),
    ("prolate", 10, one_gpu.prolate),
    ("conformance", 50, one_gpu.conformance),
    ("no-graphs", 15, one_gpu.without_graphs),
    ("same-bits", 15, one_gpu.same_bits),
    ("self-tuning", 40, one_gpu.self_tuning),
    ("links", 10, links.check_links),
    ("halo-peer", 15, partial(links.transport, "peer")),
    ("halo-host", 15, partial(links.transport, "host")),
    ("halo-mpi", 15, partial(links.transport, "mpi")),
    ("trial", 10, links.trial),
    ("split-pme", 25, links.split_pme),
    ("several-cards", 20, links.several_cards),
    ("scaling", 90, speeds.scaling),  # Before the suite, which takes whatever time is spare.
    ("ensemble", 25, methods.ensemble),
    ("alchemy", 25, methods.alchemy),
    ("sampling", 15, methods.sampling),
    ("biases", 10, methods.biases),
    ("ph-in-water", 10, methods.ph_in_water),
    ("python", 30, methods.python_module),
    ("dhfr-mdgpu", 50, partial(speeds.speed, "mdgpu")),
    ("dhfr-openmm", 50, partial(speeds.speed, "openmm")),
    ("suite", 230, speeds.suite),
    ("copies", 50, speeds.copies),
    ("sweep", 90, speeds.sweep),
    ("memcheck", 35, partial(sanitizers.sanitize, "memcheck", 20)),
    ("racecheck", 40, partial(sanitizers.sanitize, "racecheck", 6)),
    ("mpi-memcheck", 30, sanitizers.sanitize_ranks),
]
ON_REQUEST = ("dhfr-mdgpu", "dhfr-openmm")  # The suite covers them.


def describe_host(on_gpu: bool) -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    hardware = machine.output_of(*query) if on_gpu else f"rehearsal on {CORES} CPU cores"
    return f"mdgpu at {machine.commit()}; {hardware}"


def write_summary(table: list[str], logs: list[Path], out: Path) -> None:
    (out / "summary.txt").write_text("\n".join(table) + "\n")
    with tarfile.open(out / "logs.tar.xz", "w:xz") as archive:
        for log in logs:
            archive.add(log, log.name)


def parse() -> argparse.Namespace:
    names = [name for name, _, _ in STAGES]
    usual = [name for name in names if name not in ON_REQUEST]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder for the logs")
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu", help="cpu is for rehearsal")
    parser.add_argument("--mdgpu", type=Path, default=machine.MDGPU, help="with mdgpu.mpi beside it")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=usual, metavar="STAGE", help=", ".join(names)
    )
    parser.add_argument("--limit", type=positive, default=580, help="seconds for all; default: %(default)s")
    parser.add_argument("--pack", action="store_true", help="leave the stages' logs only in logs.tar.xz")
    return parser.parse_args()


def run_stage(check: Callable[[Stage], str], stage: Stage) -> tuple[str, str]:
    stage.log.write_text("")
    try:
        return "ok", check(stage)
    except Skipped as reason:
        return "skipped", str(reason)
    except (Failed, OSError) as reason:
        print(stage.log.read_text(errors="replace")[-1200:], flush=True)
        return "FAILED", str(reason)


def main() -> int:
    options = parse()
    out, on_gpu = options.logs.absolute(), options.device != "cpu"
    out.mkdir(parents=True, exist_ok=True)
    machine.extend_search_paths()
    chosen = [stage for stage in STAGES if stage[0] in options.only]
    scale = min(1, options.limit / sum(share for _, share, _ in chosen))
    end = time.monotonic() + options.limit

    table, rates, failures = [describe_host(on_gpu)], {}, 0
    with tempfile.TemporaryDirectory() as scratch:
        logs = []
        for index, (name, share, check) in enumerate(chosen):
            start, reserved = time.monotonic(), scale * sum(later for _, later, _ in chosen[index + 1 :])
            limit = min(max(2 * share, share + 30), end - start - reserved)
            print(f"{name}, for at most {limit:.0f} s", flush=True)
            logs.append((Path(scratch) if options.pack else out) / f"{name}.log")
            with tempfile.TemporaryDirectory() as work:
                stage = Stage(options.mdgpu.absolute(), on_gpu, Path(work), logs[-1], out, start + limit)
                verdict, outcome = run_stage(check, stage)
            failures += verdict == "FAILED"
            table.append(f"{name:12} {verdict:8} {time.monotonic() - start:4.0f} s  {outcome[:120]}")
            if rate := re.match(r"([\d.]+) ns/day", outcome):
                rates[name] = float(rate[1])
            if rate and len(rates) == 2:
                table.append(
                    f"On DHFR mdgpu runs at {rates['dhfr-mdgpu'] / rates['dhfr-openmm']:.2f} x OpenMM"
                )
            write_summary(table, logs, out)
    print("", *table, sep="\n")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
