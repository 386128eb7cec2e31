#!/usr/bin/env python3
"""What positional restraints, the Berendsen barostat and each method add to the time of a DHFR step.

    benchmarks/feature_costs.py --mdgpu 'build/mdgpu --device cpu --threads 1'
    benchmarks/feature_costs.py --mdgpu 'build/mdgpu --device gpu' --steps 5000 --rounds 10

The system and settings are those of dhfr.py; the restraints hold all the protein's heavy atoms, and the
soft core has 30 atoms. A machine's speed can wander by more than these costs, so each round is short and has
a plain run among the others. A cost is the 20% trimmed mean of the rounds' ratios, with its standard error.
That of MBAR is timed with energies at 20 values of λ in every step, and scaled to every 500th.
Constant pH is timed on the protein in implicit solvent, and PLUMED only if PLUMED_KERNEL is set.
"""

import argparse
import math
import os
import statistics
from dataclasses import replace

from harness.cases import CASES, GAMD, GAMD_FILES, MBAR, SOFT_CORE
from harness.engines import Mdgpu, workplace
from harness.machine import command_line
from harness.timing import positive, run_command, say

# ntr=1 stops the removal of the centre of mass's motion and of PME's net force, so all runs go without.
COMMON_CNTRL, COMMON_EWALD = "nscm=0,", "netfrc=0,"
RUNS = {
    "barostat": "ntb=2, ntp=1, barostat=1, taup=2,",
    "restraints": "ntr=1, restraint_wt=1, restraintmask=':1-159 & !@H=',",
    "GaMD": GAMD,
    "plain": "",
    "PLUMED": "plumed=1,",
    "soft core": SOFT_CORE,
    "printing": f"{SOFT_CORE} ntpr=1,",
    "MBAR": f"{SOFT_CORE} ntpr=1, {MBAR}",
}
MBAR_INTERVAL = 500
DISTANCE = "d: DISTANCE ATOMS=5,2000\nRESTRAINT ARG=d AT=2 KAPPA=100\n"


def trimmed_mean(values: list[float]) -> tuple[float, float]:
    """Without the highest and lowest fifths; and its standard error, from the winsorised values."""
    count, cut = len(values), len(values) // 5
    kept = sorted(values)[cut : count - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    return statistics.fmean(kept), statistics.stdev(winsorised) * math.sqrt(count) / len(kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mdgpu", type=command_line, metavar="COMMAND", required=True)
    parser.add_argument(
        "--steps", type=positive, default=30, help="enough for about 1 s; default: %(default)s"
    )
    parser.add_argument("--rounds", type=int, default=60, help="default: %(default)s")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("an error estimate needs at least 2 rounds")

    base = replace(CASES["dhfr-nve-4fs"].amended(COMMON_CNTRL, COMMON_EWALD), companions=GAMD_FILES)
    cases = {name: base.amended(cntrl) for name, cntrl in RUNS.items()}
    cases |= {"implicit": CASES["implicit-ph"].amended("icnstph=0,"), "constant pH": CASES["implicit-ph"]}
    if "PLUMED_KERNEL" not in os.environ:
        del cases["PLUMED"]
    step_ms: dict[str, list[float]] = {name: [] for name in cases}
    with workplace() as place:
        engines = {name: Mdgpu(options.mdgpu, case, place) for name, case in cases.items()}
        for engine in engines.values():
            engine.prepare()
            (engine.folder / "plumed.dat").write_text(DISTANCE)
        for turn in range(options.rounds):
            # Runs repeat exactly, so at one length a feature could always pay for one more pair list.
            steps = options.steps + turn // 2 % 10
            for name in reversed(cases) if turn % 2 else cases:
                step_ms[name].append(1e3 * engines[name].run(steps).step_seconds)
            latest = ", ".join(f"{name} {times[-1]:.3f}" for name, times in step_ms.items())
            say(f"round {turn + 1}, ms a step: {latest}")

    plain, printing, mbar = step_ms.pop("plain"), step_ms.pop("printing"), step_ms.pop("MBAR")
    implicit = step_ms.pop("implicit")
    print(
        f"plain       {statistics.median(plain):.3f} ms a step  (from {min(plain):.3f} to {max(plain):.3f})"
    )
    for name, times in step_ms.items():
        without = implicit if name == "constant pH" else plain
        mean, error = trimmed_mean([math.log(a / b) for a, b in zip(times, without, strict=True)])
        print(f"{name:11} {math.expm1(mean):+.1%} +- {error * math.exp(mean):.1%}")
    rounds = zip(mbar, printing, step_ms["soft core"], strict=True)
    mean, error = trimmed_mean([(both - less) / MBAR_INTERVAL / step for both, less, step in rounds])
    print(f"MBAR        {mean:+.2%} +- {error:.2%} of a step with the soft core")


if __name__ == "__main__":
    run_command(main)
