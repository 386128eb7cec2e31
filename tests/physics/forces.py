"""Errors of single evaluations."""

import re
import sys

import numpy as np
from runs import CONFORMANCE, HERE

sys.path.append(str(CONFORMANCE))
import check
from amber_files import NetCDF, energy_blocks

SYSTEMS = {
    "energy-peptide": "Peptide, TIP3P",
    "energy-opc-octahedron": "Peptide with CMAP, OPC",
    "energy-tip5p": "TIP5P",
    "energy-dna-charged": "DNA, with a net charge",
    "energy-lipid": "Lipids",
    "energy-chitin": "GLYCAM",
    "energy-methanol": "Methanol",
    "energy-magnesium": "12-6-4 ions",
    "energy-chamber": "CHAMBER",
    "energy-switched": "Force switch",
    "energy-lone-pairs": "Lone pairs",
    "gb-igb5": "Protein, `igb=5`",
    "gb-igb8": "Protein, `igb=8`",
    "gb-nucleic-salt": "RNA, GB with salt",
}
# Order, points to an Å, dsum_tol and the limit. The last two are down to the rounding of forces.
EWALD_SETTINGS = [(4, 1, 1e-5, 1e-3), (4, 1.5, 1e-6, 5e-4), (6, 2, 1e-7, 5e-5), (6, 4, 1e-8, 5e-5)]


def evaluate(runner, case, name, ewald=None, cut=8, flags=()):
    """Returns the energies and forces."""
    folder = runner.folder / name
    check.prepare(CONFORMANCE / "cases" / case, folder)
    if ewald:
        mdin = re.sub(r"(?s)&ewald.*", f"&ewald {ewald} /\n", (folder / "mdin").read_text())
        (folder / "mdin").write_text(mdin.replace("cut=8", f"cut={cut}"))
    runner.run(folder, *check.FLAGS.split(), *flags)
    return energy_blocks(folder / "mdout")[1], np.array(NetCDF(folder / "mdfrc").values("forces"))


def relative_error(forces, exact):
    return np.linalg.norm(forces - exact) / np.linalg.norm(exact)


def against_sander(runner):
    rows = []
    for case, title in SYSTEMS.items():
        energies, forces = evaluate(runner, case, case)
        stored = CONFORMANCE / "cases" / case / "expected"
        expected = energy_blocks(stored / "mdout")[1]
        worst = max(abs(energies[term] - expected[term]) for term in expected if term in check.ENERGIES)
        error = relative_error(forces, check.expected_numbers(stored / "forces.xz"))
        passed = not any(check.compare(stored.parent, runner.folder / case, {"kind": "forces"}))
        rows.append([title, f"{len(forces) // 3:,}", f"{worst:.4f}", f"{error:.1e}", passed])
    header = ["System", "Atoms", "Worst energy term, kcal/mol", "RMS force error / RMS force"]
    return "Against sander", header, rows


def against_ewald(runner):
    exact_energy = energy_blocks(HERE / "ewald" / "mdout")[1]["EELEC"]
    exact = check.expected_numbers(HERE / "ewald" / "forces.xz")
    rows = []
    for order, density, tolerance, limit in EWALD_SETTINGS:
        points = round(40 * density)  # The box is a 39 Å cube.
        ewald = f"order={order}, dsum_tol={tolerance}, nfft1={points}, nfft2={points}, nfft3={points}"
        energies, forces = evaluate(runner, "energy-peptide", f"ewald-{points}", ewald)
        error, off = relative_error(forces, exact), energies["EELEC"] - exact_energy
        cells = [f"{order}", f"{1 / density:.2f}", f"{tolerance:g}", f"{off:.3f}", f"{error:.1e}"]
        rows.append([*cells, error < limit])
    header = ["`order`", "Grid, Å", "`dsum_tol`", "EELEC, kcal/mol", "RMS force error / RMS force"]
    return "Against the converged Ewald sum", header, rows


def prolate_against_ewald(runner):
    """Beyond 8 Å the converged sum is our own, with the last of EWALD_SETTINGS."""
    rows = []
    for title, case, points, stored in (
        ("Box", "energy-peptide", 40, "forces.xz"),
        ("Octahedron", "energy-opc-octahedron", 36, "octahedron-forces.xz"),
    ):
        grid, fine = (f"nfft1={n}, nfft2={n}, nfft3={n}, netfrc=0," for n in (points, 4 * points))
        for cut in (8, 10, 12):
            name = f"prolate-{title}-{cut}"
            exact = (
                check.expected_numbers(HERE / "ewald" / stored)
                if cut == 8
                else evaluate(runner, case, f"{name}-exact", f"{fine} order=6, dsum_tol=1e-8", cut)[1]
            )
            usual, prolate = (
                relative_error(evaluate(runner, case, f"{name}-{len(flags)}", grid, cut, flags)[1], exact)
                for flags in ([], ["--prolate"])
            )
            rows.append([title, f"{cut}", f"{usual:.1e}", f"{prolate:.1e}", prolate <= usual])
    return "The prolate split", ["Cell", "`cut`, Å", "Force error by default", "With `--prolate`"], rows
