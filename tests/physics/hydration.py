#!/usr/bin/env python3
"""Holds the hydration free energies of methane and methanol to FreeSolv's, and closes a cycle between them.

    hydration.py 'build/mdgpu --device gpu' results

It needs alchemlyb, prints a table, and exits with 1 if a check fails. The runs are seeded, and stay in the
folder, so the same command goes on after an interruption.
"""

import lzma
import math
import re
import sys
from pathlib import Path

from runs import HERE, Estimate, Runner, format_table, make_parser

ROOT = HERE.parents[1]
METHANOL, SYSTEMS = ROOT / "inputs/hydration/system", HERE / "hydration"
FREESOLV = {"Methane": 2.45, "Methanol": -3.49}  # kcal/mol, calculated; entries mobley_9055303 and _1636752
ALLOWANCE = 0.15
COMMON = "dt=0.002, ntc=2, ntf=1, ntt=3, gamma_ln=2, temp0=298.15, ig=1, cut=9, ntpr=100, icfe=1, ifsc=1"
IN_WATER = "ntp=1, barostat=2"
GROWS = f"{IN_WATER}, timask2=':1', scmask2=':1'"
TURNS = "timask1=':1', timask2=':2', scmask1=':1@H4', scmask2=':2@O1,H4'"
# The classic path bends where water leaves the cavity, and again as the charges become whole.
UNEVEN = "0,0.1,0.18,0.25,0.32,0.4,0.5,0.63,0.76,0.87,0.95,1"
# The system, the windows, the share of the full length, whether windows exchange, and the keywords.
LEGS = {
    "methanol": (METHANOL, UNEVEN, 1, False, GROWS),
    "methane": (SYSTEMS / "methane", UNEVEN, 0.75, False, GROWS),
    "methanol-smoothstep": (METHANOL, "12", 1, True, f"{GROWS}, gti_lam_sch=1"),
    "relative": (SYSTEMS / "pair", "0,0.15,0.35,0.55,0.72,0.85,0.94,1", 0.75, True, f"{IN_WATER}, {TURNS}"),
    "relative-alone": (SYSTEMS / "pair-alone", "5", 0.25, False, TURNS),
}


def run_leg(runner, name, picoseconds):
    """Returns the estimates by MBAR and by TI."""
    system, windows, share, exchanges, keywords = LEGS[name]
    folder = runner.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    for target, kind in (("prmtop", "parm7"), ("inpcrd", "rst7")):
        (folder / target).write_bytes(lzma.decompress(Path(f"{system}.{kind}.xz").read_bytes()))
    steps = round(share * picoseconds / 0.002)
    length = f"nstlim=100, numexchg={steps // 100}" if exchanges else f"nstlim={steps}"
    (folder / "mdin").write_text(f"{name}\n&cntrl\n {COMMON},\n {keywords},\n tempi=298, {length}\n/\n")
    runner.run(folder, "--resume", "--lambdas", windows)
    analysis = Runner([sys.executable, ROOT / "tools/mdgpu_free_energy.py"], folder, 1, None)
    printed = analysis.run(folder, *sorted(folder.glob("mdout.*")))
    return [Estimate(float(x), float(error)) for x, error in re.findall(r"ΔG = (\S+) ± (\S+)", printed)]


def combined(*terms):
    """The sum of estimates, each with its sign."""
    value = sum(sign * estimate.value for sign, estimate in terms)
    return Estimate(value, math.hypot(*(estimate.error for _, estimate in terms)))


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--picoseconds", type=float, default=400, help="in each window; default: %(default)s")
    options = parser.parse_args()
    runner = Runner(options.engine, options.folder.absolute(), 1, None)
    legs = {name: run_leg(runner, name, options.picoseconds) for name in LEGS}

    def row(title, expected, *terms, is_exact=False):
        mbar, ti = (combined(*((sign, legs[name][k]) for sign, name in terms)) for k in (0, 1))
        holds = abs(mbar.value - expected) <= (2 * mbar.error if is_exact else ALLOWANCE)
        return [title, f"{mbar:.2f}", f"{ti:.2f}", f"{expected:.2f}", holds]

    relative = ((1, "relative"), (-1, "relative-alone"))
    rows = [
        row("Methane", FREESOLV["Methane"], (1, "methane")),
        row("Methanol", FREESOLV["Methanol"], (1, "methanol")),
        row("Methanol, smoothstep", FREESOLV["Methanol"], (1, "methanol-smoothstep")),
        row("Smoothstep less classic", 0, (1, "methanol-smoothstep"), (-1, "methanol"), is_exact=True),
        row("Round the cycle", 0, (1, "methane"), *relative, (-1, "methanol"), is_exact=True),
    ]
    print(format_table("Hydration free energies", ["kcal/mol", "MBAR", "TI", "Expected"], rows))
    return int(not all(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
