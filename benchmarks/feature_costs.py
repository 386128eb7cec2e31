#!/usr/bin/env python3
"""What positional restraints, the Berendsen barostat and free energies add to the time of a DHFR step.

    benchmarks/feature_costs.py --mdgpu 'build/mdgpu --device cpu --threads 1'
    benchmarks/feature_costs.py --mdgpu 'build/mdgpu --device gpu' --steps 5000 --rounds 10

The system and settings are those of dhfr.py; the restraints hold all the protein's heavy atoms, and the
soft core has 30 atoms. A machine's speed can wander by more than these costs, so each round is short and has
a plain run among the others. A cost is the 20% trimmed mean of the rounds' ratios, with its standard error.
That of MBAR is timed with energies at 20 values of λ in every step, and scaled to every 500th.
"""

import argparse
import math
import statistics

from harness.cases import CASES, MBAR, SOFT_CORE
from harness.engines import Mdgpu, workplace
from harness.machine import command_line
from harness.timing import positive, run_command, say

# ntr=1 stops the removal of the centre of mass's motion and of PME's net force, so all runs go without.
COMMON_CNTRL, COMMON_EWALD = "nscm=0,", "netfrc=0,"
RUNS = {
    "barostat": "ntb=2, ntp=1, barostat=1, taup=2,",
    "restraints": "ntr=1, restraint_wt=1, restraintmask=':1-159 & !@H=',",
    "plain": "",
    "soft core": SOFT_CORE,
    "printing": f"{SOFT_CORE} ntpr=1,",
    "MBAR": f"{SOFT_CORE} ntpr=1, {MBAR}",
}
MBAR_INTERVAL = 500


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

    step_ms: dict[str, list[float]] = {name: [] for name in RUNS}
    base = CASES["dhfr-nve-4fs"].amended(COMMON_CNTRL, COMMON_EWALD)
    with workplace() as place:
        engines = {name: Mdgpu(options.mdgpu, base.amended(cntrl), place) for name, cntrl in RUNS.items()}
        for engine in engines.values():
            engine.prepare()
        for turn in range(options.rounds):
            # Runs repeat exactly, so at one length a feature could always pay for one more pair list.
            steps = options.steps + turn // 2 % 10
            for name in reversed(RUNS) if turn % 2 else RUNS:
                step_ms[name].append(1e3 * engines[name].run(steps).step_seconds)
            latest = ", ".join(f"{name} {times[-1]:.3f}" for name, times in step_ms.items())
            say(f"round {turn + 1}, ms a step: {latest}")

    plain, printing, mbar = step_ms.pop("plain"), step_ms.pop("printing"), step_ms.pop("MBAR")
    print(f"plain      {statistics.median(plain):.3f} ms a step  (from {min(plain):.3f} to {max(plain):.3f})")
    for name, times in step_ms.items():
        mean, error = trimmed_mean([math.log(a / b) for a, b in zip(times, plain, strict=True)])
        print(f"{name:10} {math.expm1(mean):+.1%} +- {error * math.exp(mean):.1%}")
    rounds = zip(mbar, printing, step_ms["soft core"], strict=True)
    mean, error = trimmed_mean([(both - less) / MBAR_INTERVAL / step for both, less, step in rounds])
    print(f"MBAR       {mean:+.2%} +- {error:.2%} of a step with the soft core")


if __name__ == "__main__":
    run_command(main)
