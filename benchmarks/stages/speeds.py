"""The stages that measure speeds, by dhfr.py and suite.py."""

import re
import shlex
import shutil
import sys

from harness import results
from harness.cases import CASES
from harness.machine import CORES, ROOT, Failed
from harness.report import format_report

from .stage import LAUNCHER, Stage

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


def sweep(stage: Stage) -> str:
    cases, engine = (SWEEP_CASES, "gpu") if stage.on_gpu else (["chitin"], "cpu")
    variants = [f"--variant={variant}" for variant in SWEEP_VARIANTS]
    outcome = run_suite(stage, *cases, "--engines", engine, *variants, "--repeats", "1", "--timeout", "30")
    best = {case.name: max(case.results, key=lambda result: result.median) for case in outcome.cases}
    return "same bits; fastest on " + "; ".join(f"{name}: {r.variant or 'plain'}" for name, r in best.items())


def scaling(stage: Stage) -> str:
    """The suite also holds each count of ranks to the bits of one."""
    stage.require_cards()
    flags = ["--engines", "gpu-ranks", "--launcher", shlex.join(LAUNCHER), "--repeats", "2"]
    outcomes = []
    for case in run_suite(stage, "tiled-377k", "tiled-1060k", *flags, "--timeout", "60").cases:
        one, *_, most = case.timed("gpu-ranks")
        if "failed their trial" in most.scaling_account:
            raise Failed(f"on {case.name}, pushed messages failed their trial")
        links = " and ".join(re.findall(r"Rank 0 reaches .* by (.*)", most.scaling_account))
        efficiency = most.median / one.median / most.count
        outcomes.append(f"{case.name}: {efficiency:.0%} on {most.count} GPUs, by {links}")
    return "; ".join(outcomes)
