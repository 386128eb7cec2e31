#!/usr/bin/env python3
"""Checks and times mdgpu on a GPU host in under 10 minutes, offline, from the bundle or from a checkout.

Every stage has a time limit and a log of its own, and runs whatever became of the earlier ones. The folder
gets summary.txt, logs.tar.xz, and a .json and a .md from each of the stages suite, copies, scaling and sweep.
The stages for mdgpu.mpi put two ranks on one GPU, but for scaling, which needs several.
The exit status is 0 only if none failed.
"""

import argparse
import os
import re
import shlex
import shutil
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import machine, results
from harness.cases import CASES, START, TOPOLOGY
from harness.machine import CORES, MPIRUN, ROOT, TOOLKIT, Failed, Skipped
from harness.mdin import amend
from harness.report import format_report
from harness.stage import CONFORMANCE, SHORT_JOB, Stage
from harness.timing import positive

# The sweep stage times mdgpu with each of these, on each of the cases. Allow 3 s for a pair of them.
SWEEP_VARIANTS = [
    *(f"--skin {skin}" for skin in (1.5, 2, 3)),
    *(f"--tune graph-steps={steps}" for steps in (0, 1, 50)),
    *(f"--tune overlap={how}" for how in ("off", "equal", "pme-early")),
    *(f"--tune item-threads={threads}" for threads in (32, 256)),
    *(f"--tune spreading={route}" for route in ("direct", "tiled", "planes")),
    "--tune pair-warps=2",
    "--tune search-warps=4",
    "--tune rounding=conversion",
]
SWEEP_CASES = ["dhfr-nve-4fs", "tiled-94k"]
# What the check at the start of a run may take, with 16 cores.
START_UP_SECONDS = {"dhfr-usual": 1.0, "dhfr-npt-4fs": 1.0, "implicit": 1.0, "tiled-1060k": 5.0}
CASES_AT_ONCE = 8
LINKS = {"peer": "peer-to-peer", "host": "shared host memory", "mpi": "MPI"}  # By the value of --halo.
TWO_RANKS = [MPIRUN, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "2"]
FADING = "icfe=1, ifsc=1, timask1=':1-3', scmask1=':1-3', clambda=0.4, ifmbar=1, mbar_lambda=0,0.4,0.5,1,"


def list_devices(stage: Stage) -> str:
    stage.run(stage.program, "--list-devices")
    cards = machine.gpus_in(stage.log.read_text())
    if stage.on_gpu and not cards:
        raise Failed("no GPU was listed")
    return "; ".join(cards) or "no GPU"


def check_cases(stage: Stage, engine: list[str], *patterns: str, at_once: int = CASES_AT_ONCE) -> str:
    """A case is mostly start-up, so several share the card."""
    names = sorted({case.name for pattern in patterns for case in (CONFORMANCE / "cases").glob(pattern)})
    jobs = min(at_once, CORES, len(names))
    check = [
        sys.executable,
        str(CONFORMANCE / "check.py"),
        shlex.join([*engine, "--threads", str(CORES // jobs)]),
    ]
    parts = [replace(stage, log=stage.work / f"part-{k}.log") for k in range(jobs)]
    with ThreadPoolExecutor(jobs) as pool:
        runs = [
            pool.submit(part.run, *check, *names[k::jobs], "--timeout", "40") for k, part in enumerate(parts)
        ]
    text = "".join(part.log.read_text(errors="replace") for part in parts)
    stage.note(text)
    if missing := sorted(set(names) - set(re.findall(r"^ok +(\S+)", text, re.MULTILINE))):
        raise Failed(f"{len(missing)} of {len(names)} did not pass: {' '.join(missing)}")
    for run in runs:
        run.result()
    return f"{len(names)} passed"


def conformance(stage: Stage) -> str:
    return check_cases(stage, stage.mdgpu, "*")


def without_graphs(stage: Stage) -> str:
    return check_cases(stage, [*stage.mdgpu, "--no-graphs"], "energy-chitin", "*-berendsen", "pressure-*")


def split_pme(stage: Stage) -> str:
    """A GPU cuts a grid of this size into four slabs, so cuFFT must give the same bits in either process."""
    job = stage.short_job(20)
    with (stage.work / "mdin").open("a") as mdin:
        mdin.write("&ewald nfft1=180, nfft2=150, nfft3=175 /\n")
    stage.run(*stage.mdgpu, *job, "-r", "one")
    for ranks in "12":
        stage.run(*TWO_RANKS, *stage.rank, *job, "-r", "two", "--pme-ranks", ranks)
        if (stage.work / "one").read_bytes() != (stage.work / "two").read_bytes():
            raise Failed(f"the restart of --pme-ranks {ranks} differs from one process's")
    return "one and two PME ranks write one process's restart"


def same_bits(stage: Stage) -> str:
    steps = 500
    job = stage.short_job(steps)
    runs = {"graphs": [], "again": [], "no-graphs": ["--no-graphs"]}
    for name, flags in runs.items():
        stage.run(*stage.mdgpu, *job, *flags, "-r", name)
        stage.note((stage.work / "mdout").read_text())
    first = (stage.work / "graphs").read_bytes()
    if differing := [name for name in runs if (stage.work / name).read_bytes() != first]:
        raise Failed(f"restarts that differ from the first: {', '.join(differing)}")
    return f"identical restarts after {steps} steps: twice with graphs, once without"


def self_tuning(stage: Stage) -> str:
    """A run must be longer than 10 s to tune itself."""
    if not stage.on_gpu:
        raise Skipped("needs a GPU")
    case = CASES["dhfr-usual"].amended("nstlim=200000,")
    case.system.write(stage.work)
    (stage.work / "mdin").write_text(case.mdin)
    rates, chosen = {}, None
    for search in ("off", "on"):
        stage.run(*stage.mdgpu, "-O", "-p", TOPOLOGY, "-c", START, "-r", search, "--tune", f"search={search}")
        mdout = (stage.work / "mdout").read_text()
        stage.note(mdout)
        rates[search] = float(re.findall(r"ns/day = *([\d.]+)", mdout)[-1])
        chosen = re.search(r"(?s)Chosen for speed: ((?:--\S+[\s|]+\S+[\s|]+)+)", mdout)
    if not chosen:
        raise Failed("the run did not tune itself")
    if (stage.work / "on").read_bytes() != (stage.work / "off").read_bytes():
        raise Failed("the restart differs from that of a run with the default switches")
    flags = " ".join(chosen[1].replace("|", "").replace("--tune", "").split())
    return f"the same bits at {rates['on'] / rates['off']:.3f} x the speed, by {flags}"


def start_up(stage: Stage) -> str:
    """The check that each run makes of its GPU must pass, graphs included, and in time."""
    if not stage.on_gpu:
        raise Skipped("needs a GPU")
    seconds = {}
    for name in START_UP_SECONDS:
        case = CASES[name].amended("nstlim=1,")
        case.system.write(stage.work)
        (stage.work / "mdin").write_text(case.mdin)
        stage.run(*stage.mdgpu, "-O", "-p", TOPOLOGY, "-c", START)
        mdout = (stage.work / "mdout").read_text()
        stage.note(mdout)
        took = re.search(r"(?s)trial steps give the same bits.*The GPU's check took ([\d.]+) s", mdout)
        if not took:
            raise Failed(f"{name} ran without graphs, or without trial steps")
        seconds[name] = float(took[1])
    outcome = "; ".join(f"{name}: {time_taken} s" for name, time_taken in seconds.items())
    if any(seconds[name] > allowed for name, allowed in START_UP_SECONDS.items()):
        raise Failed(f"too slow: {outcome}")
    return outcome


def coarse_grid(stage: Stage) -> str:
    """cuFFT needs a symmetric input at the highest frequencies of a skewed cell. The run checks itself."""
    job = stage.short_job(5)
    with (stage.work / "mdin").open("a") as mdin:
        mdin.write("&ewald nfft1=16, nfft2=16, nfft3=16 /\n")
    stage.run(*stage.mdgpu, *job)
    return "a grid of 16 points in an octahedron passes the start-up check"


def prolate(stage: Stage) -> str:
    """The split has a pair kernel and an influence function of its own. Each run checks itself."""
    job = [*stage.short_job(20), "--prolate"]
    for skin in "13":
        stage.run(*stage.mdgpu, *job, "--skin", skin, "-r", skin)
    if "prolate split" not in (stage.work / "mdout").read_text():
        raise Failed("the run did not use the prolate split")
    if (stage.work / "1").read_bytes() != (stage.work / "3").read_bytes():
        raise Failed("the restart depends on the skin")
    return "passes the start-up check, with the same bits under two skins"


def ensemble(stage: Stage) -> str:
    """Copies that share the card, in one process and in two."""
    job = stage.short_job(300)
    stage.run(*stage.mdgpu, *job, "-r", "alone")
    stage.run(*stage.mdgpu, *job, "-r", "copy", "--replicas", "4")
    if (stage.work / "alone").read_bytes() != (stage.work / "copy.000").read_bytes():
        raise Failed("the first of four copies differs from the job alone")
    for copy in range(4):
        mdin = SHORT_JOB.format(steps=20).replace("temp0=300", f"temp0={300 + copy}, numexchg=10")
        (stage.work / f"mdin.{copy:03}").write_text(mdin)
    (stage.work / "mdin").unlink()
    for kind in "13":
        outcomes = set()
        for program in (stage.mdgpu, [*TWO_RANKS, *stage.rank]):
            stage.run(*program, *job, "--replicas", "4", "-rem", kind)
            outcomes.add(tuple(path.read_bytes() for path in sorted(stage.work.glob("restrt.00?"))))
        if len(outcomes) > 1:
            raise Failed(f"-rem {kind} gives other restarts on two ranks than in one process")
    return "a copy has the bits of the job alone; both kinds of exchange the same on one and two ranks"


def check_bits(stage: Stage, what: str, flags: list[str], *outputs: str) -> None:
    """Runs a job with graphs, without them and on two ranks. The files that match must agree."""
    outcomes = set()
    for program in (stage.mdgpu, [*stage.mdgpu, "--no-graphs"], [*TWO_RANKS, *stage.rank]):
        stage.run(*program, *flags)
        files = [sorted(stage.work.glob(pattern)) for pattern in outputs]
        if not all(files):
            raise Failed(f"{what} did not write all of {', '.join(outputs)}")
        outcomes.add(tuple(path.read_bytes() for paths in files for path in paths))
    if len(outcomes) > 1:
        raise Failed(f"{what} depends on graphs, or on the number of ranks")


def alchemy(stage: Stage) -> str:
    """Each run holds its own forces and DV/DL to the CPU's. This adds the MBAR energies, and the bits."""
    job = stage.short_job(1)

    def write_mdin(steps: int, cntrl: str = "") -> None:
        (stage.work / "mdin").write_text(amend(SHORT_JOB.format(steps=steps), f"{FADING} {cntrl}"))

    for recipe in ("", "gti_lam_sch=1, gti_scale_beta=1, gti_cut_sc=2, gti_add_sc=25,"):
        write_mdin(1, recipe)
        changes = []
        for program in (stage.mdgpu, [str(stage.program), "--device", "cpu"]):
            stage.run(*program, *job)
            found = re.findall(r"Energy at \S+ = *(\S+)", (stage.work / "mdout").read_text())
            changes.append([float(energy) - float(found[1]) for energy in found])
        if not changes[0] or max(abs(a - b) for a, b in zip(*changes, strict=True)) > 0.01:
            raise Failed(f"the MBAR energies are {changes[0]}, but {changes[1]} on the CPU")
    write_mdin(20, "numexchg=10,")
    check_bits(stage, "the ladder", [*job, "--lambdas", "0.4,0.401,0.402,0.403"], "restrt.00?")
    write_mdin(100)
    for name, program in (("one", stage.mdgpu), ("two", [*TWO_RANKS, *stage.rank])):
        stage.run(*program, *job, "-r", name)
    if (stage.work / "one").read_bytes() != (stage.work / "two").read_bytes():
        raise Failed("the restart depends on the number of ranks")
    return "the CPU's MBAR energies; the same bits without graphs and on two ranks, with exchanges too"


def sampling(stage: Stage) -> str:
    """Each run holds its boosted forces to the CPU's. This adds the bits, and the moves of constant pH."""
    job = stage.short_job(1)
    boost = "igamd=3, ntave=20, ntpr=20, ntcmdprep=0, ntcmd=40, ntebprep=0, nteb=100, ntwx=20,"
    (stage.work / "mdin").write_text(amend(SHORT_JOB.format(steps=200), boost))
    check_bits(stage, "GaMD", job, "restrt", "gamd.log")
    case = CASES["implicit-ph"].amended("nstlim=40, ntcnstph=1,")
    case.system.write(stage.work)
    (stage.work / "mdin").write_text(case.mdin)
    logs = []
    for program in (stage.mdgpu, [str(stage.program), "--device", "cpu"]):
        stage.run(*program, "-O", "-p", TOPOLOGY, "-c", START, "-cpin", case.companions["cpin"])
        logs.append((stage.work / "cpout").read_text())
    if logs[0] != logs[1] or "State:  1" not in logs[0]:
        raise Failed("40 moves of constant pH end in other states than on the CPU, or change none")
    return "GaMD has the same bits without graphs and on two ranks; constant pH makes the CPU's moves"


def biases(stage: Stage) -> str:
    job = stage.short_job(1)
    target = "itgtmd=1, tgtmdfrc=1, tgtrmsd=1, tgtfitmask=':1-3', tgtrmsmask=':1-3',"
    (stage.work / "mdin").write_text(amend(SHORT_JOB.format(steps=40), target))
    check_bits(stage, "targeted MD", [*job, "-ref", "rst7"], "restrt")
    if "PLUMED_KERNEL" not in os.environ:
        return "targeted MD has the same bits without graphs and on two ranks; PLUMED_KERNEL is not set"
    (stage.work / "plumed.dat").write_text("d: DISTANCE ATOMS=5,25\nRESTRAINT ARG=d AT=1 KAPPA=500\n")
    (stage.work / "mdin").write_text(amend(SHORT_JOB.format(steps=40), "plumed=1,"))
    check_bits(stage, "PLUMED's bias", job, "restrt")
    return "targeted MD and PLUMED have the same bits without graphs and on two ranks"


def ph_in_water(stage: Stage) -> str:
    case = CASES["dhfr-npt-2fs"].amended(
        "nstlim=4, icnstph=2, ntcnstph=2, ntrelax=4, solvph=12, saltcon=0.1,"
    )
    case.system.write(stage.work)
    (stage.work / "mdin").write_text(case.mdin)
    cpin = CASES["implicit-ph"].companions["cpin"].read_text()
    (stage.work / "cpin").write_text(cpin.replace("TRESCNT", "CPHFIRST_SOL=2490, CPH_IGB=5, TRESCNT"))
    check_bits(stage, "constant pH", ["-O", "--fresh", "-p", TOPOLOGY, "-c", START], "restrt", "cpout")
    if "State:  1" not in (stage.work / "cpout").read_text():
        raise Failed("no state changed, so the water never relaxed")
    return "the same states and bits without graphs and on two ranks"


def check_links(stage: Stage) -> str:
    stage.run(*TWO_RANKS, *stage.rank, "--check-links")
    links = re.findall(r"^ +0 +1 +([\d.]+) +([\d.]+) +(.+)", stage.log.read_text(), re.MULTILINE)
    if not links:
        raise Failed("no link was measured")
    return "; ".join(f"{link}: {latency} us, {bandwidth} GB/s" for latency, bandwidth, link in links)


def transport(halo: str, stage: Stage) -> str:
    steps = 200
    job, link = stage.short_job(steps), LINKS[halo] if stage.on_gpu else "MPI"
    stage.run(*stage.mdgpu, *job, "-r", "one")
    stage.run(*TWO_RANKS, *stage.rank, *job, "-r", "two", "--halo", halo, "--timeout", "10")
    mdout = (stage.work / "mdout").read_text()
    stage.note(mdout)
    if f"Rank 0 reaches rank 1 by {link}" not in mdout:
        raise Failed(f"mdout does not name {link} as the transport")
    if (stage.work / "one").read_bytes() != (stage.work / "two").read_bytes():
        raise Failed("the restart differs from one process's")
    return f"two ranks, by {link}, write one process's restart after {steps} steps"


def trial(stage: Stage) -> str:
    """Ranks that take turns on one card spin while they wait, so MPI is likely to win here."""
    if not stage.on_gpu:
        raise Skipped("needs a GPU")
    stage.run(*TWO_RANKS, *stage.rank, *stage.short_job(10))
    mdout = (stage.work / "mdout").read_text()
    stage.note(mdout)
    times = re.search(r"(?s)trial with the same bits, a step took ([\d.]+) ms.*?([\d.]+) ms", mdout)
    if not times:
        raise Failed("pushed messages failed their trial")
    return f"the same bits; a step takes {times[1]} ms with pushed messages, and {times[2]} ms by MPI"


def sanitizer(tool: str, stage: Stage) -> list[str]:
    if not stage.on_gpu:
        raise Skipped("needs a GPU")
    program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=TOOLKIT / "bin")
    if not program:
        raise Skipped("compute-sanitizer was not found")
    return [program, "--tool", tool, "--error-exitcode", "1"]


def sanitize(tool: str, steps: int, stage: Stage) -> str:
    return stage.run(*sanitizer(tool, stage), *stage.mdgpu, *stage.short_job(steps), "--no-graphs")


def sanitize_ranks(stage: Stage) -> str:
    flags = ["--no-graphs", "--halo", "peer"]
    return stage.run(*TWO_RANKS, *sanitizer("memcheck", stage), *stage.rank, *stage.short_job(10), *flags)


def speed(engine: str, stage: Stage) -> str:
    choice = shlex.join(stage.mdgpu) if engine == "mdgpu" else "CUDA" if stage.on_gpu else "CPU"
    length = ["--steps", "30000"] if stage.on_gpu else ["--steps", "200", "--repeats", "1"]
    line = stage.run(sys.executable, ROOT / "benchmarks" / "dhfr.py", f"--{engine}", choice, *length)
    return line.partition(" ")[2]


def run_suite(stage: Stage, *arguments: str) -> results.Suite:
    """Whatever was measured is kept, even if the stage fails or runs out of time."""
    length = ["--seconds", "1"] if stage.on_gpu else ["--steps", "10", "--threads", str(CORES)]
    places = ["--mdgpu", str(stage.program), "--work", str(stage.work), "--out", str(stage.work / "out")]
    measured, kept = stage.work / "out" / "results.json", stage.out / f"{stage.log.stem}.json"
    try:
        stage.run(
            sys.executable,
            ROOT / "benchmarks" / "suite.py",
            *arguments,
            *length,
            *places,
            "--no-plots",
        )
    finally:
        if measured.exists():
            shutil.copy(measured, kept)
            report = format_report(results.load(kept))
            kept.with_suffix(".md").write_text(report)
            print(report, flush=True)
    return results.load(kept)


def suite(stage: Stage) -> str:
    cases, ours, theirs = ("*", "gpu", "openmm-cuda") if stage.on_gpu else ("chitin", "cpu", "openmm-cpu")
    rates, ratios = {}, {}
    for case in run_suite(
        stage, cases, "--engines", ours, theirs, "--repeats", "2", "--timeout", "120"
    ).cases:
        rates[case.name] = case.timed(ours)[0].median
        if not CASES[case.name].physics.beyond_peers:
            ratios[case.name] = rates[case.name] / case.timed(theirs)[0].median
    ends = (min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__))
    outcome = " to ".join(f"{ratios[name]:.2f} x OpenMM on {name}" for name in ends)
    for name, feature in (("dhfr-ti", "a soft core"), ("dhfr-gamd", "GaMD")):
        if name in rates:
            outcome += f"; {feature} costs {rates['dhfr-npt-2fs'] / rates[name]:.2f} x"
    return outcome


def copies(stage: Stage) -> str:
    name, engine = ("dhfr-nve-4fs", "gpu-copies") if stage.on_gpu else ("chitin", "cpu-copies")
    outcomes = []
    for case in run_suite(
        stage, name, "dhfr-ti", "--engines", engine, "--repeats", "2", "--timeout", "60"
    ).cases:
        one, *more = case.timed(engine)
        kind = "windows" if CASES[case.name].is_alchemical else "copies"
        outcomes += [f"{r.count} {kind}: {r.median / one.median:.2f} x one" for r in more]
    return "; ".join(outcomes)


def scaling(stage: Stage) -> str:
    if not stage.on_gpu or len(machine.gpus_in(machine.output_of(str(stage.program), "--list-devices"))) < 2:
        raise Skipped("needs several GPUs")
    flags = ["--engines", "gpu-ranks", "--launcher", shlex.join(TWO_RANKS[:-1]), "--repeats", "2"]
    outcomes = []
    for case in run_suite(stage, "tiled-377k", "tiled-1060k", *flags, "--timeout", "60").cases:
        one, *_, most = case.timed("gpu-ranks")
        outcomes.append(f"{case.name}: {most.median / one.median / most.count:.0%} on {most.count} GPUs")
    return "; ".join(outcomes)


def sweep(stage: Stage) -> str:
    cases, engine = (SWEEP_CASES, "gpu") if stage.on_gpu else (["chitin"], "cpu")
    variants = [f"--variant={variant}" for variant in SWEEP_VARIANTS]
    outcome = run_suite(stage, *cases, "--engines", engine, *variants, "--repeats", "1", "--timeout", "30")
    best = {case.name: max(case.results, key=lambda result: result.median) for case in outcome.cases}
    return "same bits; fastest on " + "; ".join(f"{name}: {r.variant or 'plain'}" for name, r in best.items())


# Name, share of the time in seconds, and the function that returns the outcome. The shares are
# unmeasured. A stage may take as much again, or 30 s more, if that leaves later ones their shares of --limit.
STAGES: list[tuple[str, int, Callable[[Stage], str]]] = [
    ("devices", 10, list_devices),
    ("start-up", 30, start_up),
    ("coarse-grid", 5, coarse_grid),
    ("prolate", 10, prolate),
    ("conformance", 50, conformance),
    ("no-graphs", 15, without_graphs),
    ("same-bits", 15, same_bits),
    ("self-tuning", 40, self_tuning),
    ("links", 10, check_links),
    ("halo-peer", 15, partial(transport, "peer")),
    ("halo-host", 15, partial(transport, "host")),
    ("halo-mpi", 15, partial(transport, "mpi")),
    ("trial", 10, trial),
    ("split-pme", 25, split_pme),
    ("ensemble", 25, ensemble),
    ("alchemy", 25, alchemy),
    ("sampling", 15, sampling),
    ("biases", 10, biases),
    ("ph-in-water", 10, ph_in_water),
    ("dhfr-mdgpu", 50, partial(speed, "mdgpu")),
    ("dhfr-openmm", 50, partial(speed, "openmm")),
    ("suite", 230, suite),
    ("copies", 50, copies),
    ("sweep", 90, sweep),
    ("scaling", 90, scaling),
    ("memcheck", 35, partial(sanitize, "memcheck", 20)),
    ("racecheck", 40, partial(sanitize, "racecheck", 6)),
    ("mpi-memcheck", 30, sanitize_ranks),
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
