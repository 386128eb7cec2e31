"""What the tests of enhanced sampling share.

`titratable` is ACE-AS4-HIP-CYS-LYS-TYR-GL4-NME, and `titratable-water` is ACE-CYS-AS4-TYR-LYS-NME in TIP3P,
both from tleap's leaprc.constph. cpinutil.py wrote their cpin files.
"""

import csv
import lzma
import os
import re
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "engine"))
from job import MPIRUN, ONE_STEP, ROOT, NetCDF, energy_blocks, read_rst7  # noqa: E402, F401
from resume_test import Resumable  # noqa: E402

KB = 8.31441e-3 / 4.184
IMPLICIT = {"ntb": 0, "igb": 2, "saltcon": 0.1, "cut": 999}
LANGEVIN = {"ntt": 3, "gamma_ln": 5, "ig": 3}
MONTE_CARLO = {"ntp": 1, "barostat": 2, "mcbarint": 2}
GAMD = {
    "igamd": 3,
    "ntave": 3,
    "ntcmdprep": 1,
    "ntcmd": 3,
    "ntebprep": 2,
    "nteb": 4,
    "sigma0P": 1,
    "sigma0D": 0.3,
}
IN_WATER = {"icnstph": 2, "ntcnstph": 2, "ntrelax": 3, "saltcon": 0.1, "solvph": 9, "cut": 7}
TARGET = {"itgtmd": 1, "tgtmdfrc": 2, "tgtrmsd": 1, "tgtfitmask": "':1-3'", "tgtrmsmask": "':1-3'"}
HILLS = """d: DISTANCE ATOMS=5,400
t: TORSION ATOMS=5,15,30,45
m: METAD ARG=d,t PACE=2 HEIGHT=5 SIGMA=0.01,0.1 FILE=HILLS
PRINT ARG=d,m.bias STRIDE=2 FILE=COLVAR
"""
needs_plumed = unittest.skipUnless(
    "PLUMED_KERNEL" in os.environ, "needs PLUMED; scripts/ecosystem installs it"
)


class Sampling(Resumable):
    def load(self, system):
        if not (HERE / f"{system}.cpin").exists():
            return super().load(system)
        for name, kind in (("prmtop", "parm7"), ("inpcrd", "rst7")):
            (self.folder / name).write_bytes(lzma.decompress((HERE / f"{system}.{kind}.xz").read_bytes()))
        return self.write("cpin", (HERE / f"{system}.cpin").read_text())

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def results(self):
        return {
            name: found for name, found in super().results().items() if name not in ("cpin", "plumed.dat")
        }

    def rows(self, name):
        lines = (line.split() for line in self.read(name).splitlines())
        return [[float(word) for word in words] for words in lines if not words[0].startswith("#")]

    def energy_log(self, *flags):
        self.mdgpu("-O", "--fresh", "--energy-log", "log.csv", *flags)
        rows = csv.DictReader(self.read("log.csv").splitlines())
        return [{name: float(value) for name, value in row.items()} for row in rows]

    def move_start(self, index, distance, name="inpcrd"):
        """Adds to one coordinate of an ASCII restart."""
        lines = self.read(name).splitlines()
        row, at = 2 + index // 6, index % 6 * 12
        line = lines[row]
        lines[row] = f"{line[:at]}{float(line[at : at + 12]) + distance:12.7f}{line[at + 12 :]}"
        self.write(name, "\n".join(lines) + "\n")

    def assert_forces_are_slopes(self, atoms, cards="", **keywords):
        """Along each axis of these atoms, which count from 1."""
        self.write_mdin(cards, **keywords | {"nstlim": 0, "ntc": 1, "ntf": 1, "ntwf": 1})
        self.energy_log()
        forces, step = NetCDF(self.folder / "mdfrc").values("forces"), 0.004
        for index in (3 * (atom - 1) + axis for atom in atoms for axis in range(3)):
            energies = []
            for move in (step, -2 * step):
                self.move_start(index, move)
                energies.append(self.energy_log()[0]["EPtot"])
            self.move_start(index, step)
            self.assertAlmostEqual(forces[index], (energies[1] - energies[0]) / (2 * step), delta=0.06)

    def states(self, name="cprestrt"):
        return [
            int(state) for state in re.findall(r"\d+", re.search(r"RESSTATE=([\d,\s]+)", self.read(name))[1])
        ]

    def set_states(self, states):
        self.edit("cpin", r"RESSTATE=[\d,\s]+", f"RESSTATE={','.join(map(str, states))},\n ")
