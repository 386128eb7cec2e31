#!/usr/bin/env python3
"""Holds GaMD and metadynamics to umbrella sampling, and constant pH to a model compound's pKa.

    enhanced.py 'build/mdgpu --device cpu --threads 1' results

The systems are those of inputs/gamd and inputs/constant-ph. It needs NumPy and PLUMED, prints two tables,
and exits with 1 if a check fails. The runs are seeded, and stay in the folder, so the same command goes on
after an interruption.
"""

import lzma
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from runs import HERE, Runner, format_table, jackknife, make_parser

INPUTS = HERE.parents[1] / "inputs"
KT = 0.0019872 * 300
COMMON = "dt=0.002, ntc=2, ntf=2, ntt=3, temp0=300, tempi=300, ig=1, cut=999, ntpr=100000"
PEPTIDE = f"{COMMON}, gamma_ln=1, igb=5, nmropt=1"
CARDS = "&wt type='DUMPFREQ', istep1={} /\n&wt type='END' /\nDISANG=disang\nDUMPAVE=phi.dat\n"
WELL = "&rst iat=5,7,9,15, r1={}, r2={}, r3={}, r4={}, rk2={k}, rk3={k} /\n"
EDGES = np.arange(-180, 181, 10)
CENTRES, STIFFNESS = np.arange(-180, 180, 15), 40  # degrees; kcal/mol/rad²
LOW = 2.5  # kcal/mol; a bin counts if umbrella sampling puts it no higher than this
GAMD = "igamd=3, iE=1, ntave=50000, ntcmdprep=100000, ntcmd=500000, ntebprep=100000, nteb=1500000"
SAMPLE, PH_VALUES, PKA = 50, (9.5, 10.1, 10.7, 11.3), 10.4


def prepare(runner, name, example, centre=0, stiffness=0):
    """Minimises the system. An umbrella, if it has any stiffness, turns φ into its window meanwhile."""
    folder = runner.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    for target, kind in (("prmtop", "parm7"), ("inpcrd", "rst7")):
        (path,) = (INPUTS / example).glob(f"system.{kind}*")
        (folder / target).write_bytes(
            lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        )
    (folder / "disang").write_text(WELL.format(centre - 180, centre, centre, centre + 180, k=stiffness))
    minimise = (INPUTS / example / "minimise.in").read_text()
    if stiffness:
        minimise = minimise.replace("imin=1", "imin=1, nmropt=1") + "&wt type='END' /\nDISANG=disang\n"
    (folder / "minimise.in").write_text(minimise)
    runner.run(folder, "--resume", "-i", "minimise.in", "-o", "minimise.out", "-r", "minimised")
    return folder


def sample_phi(runner, folder, steps, cntrl, start="minimised"):
    """Returns φ in degrees at steps 0, SAMPLE and so on."""
    (folder / "mdin").write_text(
        f"phi\n&cntrl\n {PEPTIDE},\n nstlim={steps}, {cntrl}\n/\n{CARDS.format(SAMPLE)}"
    )
    runner.run(folder, "--resume", "-c", start)
    return (np.loadtxt(folder / "phi.dat")[:, 1] + 180) % 360 - 180


def bin_of(phi):
    return np.minimum(np.digitize(phi, EDGES) - 1, len(EDGES) - 2)


def profile(phi, weights):
    return -KT * np.log(np.bincount(bin_of(phi), weights, len(EDGES) - 1) / weights.sum())


def umbrella_window(runner, centre):
    folder = prepare(runner, f"umbrella{centre}", "gamd", centre, STIFFNESS)
    return sample_phi(runner, folder, round(runner.share * 250_000), "")[200:]


def by_umbrellas(*windows):
    """The weighted histogram method, on bins of one degree."""
    degrees = np.arange(-179.5, 180)
    counts = np.histogram(np.concatenate(windows), np.arange(-180, 181))[0]
    bias = np.exp(-STIFFNESS * np.radians((degrees - CENTRES[:, None] + 180) % 360 - 180) ** 2 / KT)
    density = np.ones(360)
    for _ in range(5000):
        density = counts / (bias.T @ (len(windows[0]) / (bias @ density)))
    return profile(degrees, density)


def gamd(runner):
    """Returns φ and the boost. That of a step's row in gamd.log is from one step before φ's."""
    folder = prepare(runner, "gamd", "gamd")
    (folder / "adapt.in").write_text(
        f"adapt\n&cntrl\n {COMMON}, gamma_ln=1, igb=5,\n nstlim=2000000, {GAMD}\n/\n"
    )
    runner.run(folder, "--resume", "-i", "adapt.in", "-o", "adapt.out", "-c", "minimised", "-r", "adapted")
    cntrl = f"irest=1, ntx=5, {GAMD}, irest_gamd=1, ntave=0, ntwx={SAMPLE}, ntwprt=1"
    phi = sample_phi(runner, folder, round(runner.share * 20_000_000), cntrl, start="adapted")
    return phi[1:], np.loadtxt(folder / "gamd.log", usecols=(6, 7)).sum(axis=1)[:-1]


def by_cumulants(phi, boost):
    """The reweighting of PyReweighting: exp(boost/kT) in each bin, to the second cumulant."""
    bins = bin_of(phi)
    counts = np.maximum(np.bincount(bins, minlength=len(EDGES) - 1), 1)
    mean, squares = (np.bincount(bins, boost**power, len(EDGES) - 1) / counts for power in (1, 2))
    return profile(phi, np.exp(mean / KT + (squares - mean**2) / (2 * KT**2))[bins])


def metadynamics(runner):
    folder = prepare(runner, "metadynamics", "metadynamics")
    hills = (INPUTS / "metadynamics/plumed.in").read_text().replace("FILE=HILLS", "CALC_RCT FILE=HILLS")
    (folder / "plumed.dat").write_text(hills.replace("hills.bias", "hills.rbias"))
    sample_phi(runner, folder, round(runner.share * 3_000_000), "plumed=1")
    _, phi, bias = np.loadtxt(folder / "COLVAR").T
    return np.degrees(phi)[len(phi) // 5 :], np.exp(bias / 4.184 / KT)[len(phi) // 5 :]


def titrate(runner, name, ph_values):
    """Returns the pH and the state of each record, in the order of time."""
    folder = prepare(runner, name, "constant-ph")
    steps, exchanges = round(runner.share * 400_000), len(ph_values) > 1
    length = f"nstlim=100, numexchg={steps // 100}" if exchanges else f"nstlim={2 * steps}"
    for k, ph in enumerate(ph_values):
        cntrl = f"gamma_ln=5, igb=2, saltcon=0.1, icnstph=1, ntcnstph=5, solvph={ph}, {length}"
        (folder / f"mdin.{k:03}").write_text(f"pH\n&cntrl\n {COMMON},\n {cntrl}\n/\n")
    flags = ("--replicas", str(len(ph_values)), "-rem", "4" if exchanges else "0")
    runner.run(folder, "--resume", "-c", "minimised", "-cpin", INPUTS / "constant-ph/cpin.in", *flags)
    logs = [re.findall(r"State: +(\d)(?: pH: +(\S+))?", path.read_text()) for path in folder.glob("cpout.*")]
    records = [
        (float(ph or ph_values[0]), int(state)) for step in zip(*logs, strict=True) for state, ph in step
    ]
    return np.array(records).T


def pka(ph, state):
    """The value at which the titration curve gives as many bare states as were seen."""
    values, counts = np.unique(ph, return_counts=True)
    trials = np.linspace(9, 12, 3001)
    return np.interp(
        state.sum(), (counts / (1 + 10 ** (trials[::-1, None] - values))).sum(axis=1), trials[::-1]
    )


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the runs' full length")
    options = parser.parse_args()
    np.seterr(divide="ignore", invalid="ignore")  # A bin on a barrier may be empty.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runner = Runner(options.engine, options.folder.absolute(), options.share, pool)
        boosted, hills = pool.submit(gamd, runner), pool.submit(metadynamics, runner)
        windows = [pool.submit(umbrella_window, runner, centre) for centre in CENTRES]
    reference = jackknife(by_umbrellas, *(window.result() for window in windows))
    low = np.flatnonzero(reference.value <= reference.value.min() + LOW)
    methods = {
        "GaMD": jackknife(by_cumulants, *boosted.result()),
        "Metadynamics": jackknife(profile, *hills.result()),
    }
    rows = []
    for name, found in methods.items():
        difference, error = (found.value - reference.value)[low], np.hypot(found.error, reference.error)[low]
        worst = np.argmax(abs(difference))
        largest = f"{abs(difference[worst]):.2f} ± {error[worst]:.2f}, at {EDGES[low[worst]] + 5}°"
        rows.append([name, f"{np.sqrt(np.mean(difference**2)):.2f}", largest, abs(difference[worst]) <= 0.5])
    print(f"The low bins, of 10°: {', '.join(str(EDGES[k] + 5) for k in low)}\n")
    print(format_table("Free energy along φ", ["Less umbrella sampling, kcal/mol", "RMS", "Largest"], rows))

    ladders = {
        "One run at pH 10.4": ("one-ph", [PKA]),
        "Four replicas with pH exchange": ("ladder", PH_VALUES),
    }
    found = {title: jackknife(pka, *titrate(runner, *ladder)) for title, ladder in ladders.items()}
    pkas = [
        [title, f"{value:.2f}", f"{PKA}", abs(value.value - PKA) <= 0.15] for title, value in found.items()
    ]
    print(format_table("The pKa of lysine", ["", "Found", "Reference"], pkas))
    return int(not all(row[-1] for row in rows + pkas))


if __name__ == "__main__":
    sys.exit(main())
