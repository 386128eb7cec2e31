"""Has Amber's and PLUMED's tools work with enhanced sampling. Usage: sampling_test.py PROGRAM"""

import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

missing = [
    name for name in ("cpinutil.py", "cphstats", "cpptraj", "sander", "MMPBSA.py") if not shutil.which(name)
]
if missing or "PLUMED_KERNEL" not in os.environ:
    print(f"Skipped: the tests that need {', '.join(missing) or 'PLUMED'}. scripts/ecosystem installs them.")
    sys.exit(77)

INPUTS = Path(__file__).resolve().parents[2] / "inputs"
PROGRAM = Path(sys.argv.pop(1)).resolve()
MDGPU = (PROGRAM, "-O", "--device", "cpu", "--threads", "1")
AMBER = Path(shutil.which("sander")).parents[1]
DYNAMICS = "dt=0.002, ntc=2, ntf=2, ntt=3, gamma_ln=5, tempi=300, ig=1, igb=2, saltcon=0.1, ntpr=1000"


class Tools(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        for name, kind in (("prmtop", "parm7"), ("inpcrd", "rst7")):
            shutil.copy(INPUTS / f"constant-ph/system.{kind}", self.folder / name)

    def run_tool(self, *command, text=None, **variables):
        environment = os.environ | {"AMBERHOME": str(AMBER)} | variables
        done = subprocess.run(
            command, cwd=self.folder, env=environment, input=text, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def write_mdin(self, cntrl, name="mdin"):
        (self.folder / name).write_text(f"test\n&cntrl\n {DYNAMICS},\n {cntrl},\n/\n")

    def read(self, name):
        return (self.folder / name).read_text()

    def test_a_titration_from_cpinutil_to_cphstats_and_on_in_sander(self):
        self.run_tool("cpinutil.py", "-p", "prmtop", "-igb", "2", "-o", "cpin")
        self.write_mdin("nstlim=20000, icnstph=1, ntcnstph=2, solvph=10.4, ntwx=1000")
        self.run_tool(*MDGPU)
        found = re.search(
            r"Pred +(\S+) +Frac Prot +(\S+)", self.run_tool("cphstats", "-i", "cprestrt", "cpout")
        )
        self.assertAlmostEqual(float(found[1]), 10.4, delta=0.4)
        self.assertAlmostEqual(float(found[2]), self.read("cpout").count("State:  0") / 10001, delta=0.002)
        self.write_mdin("irest=1, ntx=5, nstlim=1, ntpr=1, icnstph=1")
        energies = []
        for program in (MDGPU, ("sander", "-O")):
            self.run_tool(
                *program, "-c", "restrt", "-cpin", "cprestrt", "-r", "next", "-cprestrt", "next.cpin"
            )
            energies.append(float(re.search(r"EGB += *(\S+)", self.read("mdout"))[1]))
        self.assertAlmostEqual(*energies, delta=0.002)

    def test_cphstats_and_cpptraj_sort_by_ph(self):
        shutil.copy(INPUTS / "constant-ph/cpin.in", self.folder / "cpin")
        for k, ph in enumerate((10.1, 10.7)):
            self.write_mdin(
                f"nstlim=10, numexchg=100, icnstph=1, ntcnstph=5, solvph={ph}, ntwx=10", f"mdin.00{k}"
            )
        self.run_tool(*MDGPU, "--replicas", "2", "-rem", "4")
        self.run_tool("cphstats", "--fix-remd", "sorted", "cpout.000", "cpout.001")
        self.assertEqual(self.read("sorted.pH_10.10").count("Residue"), 201)
        commands = "trajin mdcrd.000 remdtraj remdtrajvalues 10.7\n"
        commands += "distance @1 @20 out d.dat\nreaddata rem.log\nrun\n"
        self.assertNotIn("Error", self.run_tool("cpptraj", "-p", "prmtop", text=commands))
        self.assertEqual(len(self.read("d.dat").splitlines()), 101)

    def test_sum_hills(self):
        for name, kind in (("prmtop", "parm7"), ("inpcrd", "rst7")):
            packed = INPUTS / f"metadynamics/system.{kind}.xz"
            (self.folder / name).write_bytes(lzma.decompress(packed.read_bytes()))
        shutil.copy(INPUTS / "metadynamics/plumed.in", self.folder / "plumed.dat")
        self.write_mdin("nstlim=10000, plumed=1")
        self.run_tool(*MDGPU)
        plumed = Path(os.environ["PLUMED_KERNEL"]).parents[1] / "bin/plumed"
        self.run_tool(plumed, "sum_hills", "--hills", "HILLS", "--mintozero")
        rows = [
            [float(x) for x in line.split()] for line in self.read("fes.dat").splitlines() if line[0] != "#"
        ]
        self.assertTrue(-3 < min(rows, key=lambda row: row[1])[0] < -0.8)

    def test_mmpbsa_drives_mdgpu_as_sander(self):
        self.write_mdin("nstlim=300, ntwx=100")
        self.run_tool(*MDGPU, "-x", "frames.nc")
        (self.folder / "mmpbsa.in").write_text(
            "test\n&general\n use_sander=1,\n/\n&gb\n igb=5, saltcon=0.1,\n/\n"
        )
        (self.folder / "amber/bin").mkdir(parents=True)
        (self.folder / "amber/bin/sander").symlink_to(PROGRAM)
        (self.folder / "amber/bin/cpptraj").symlink_to(shutil.which("cpptraj"))
        totals = []
        for home in (AMBER, self.folder / "amber"):
            flags = ("-O", "-i", "mmpbsa.in", "-cp", "prmtop", "-y", "frames.nc", "-o", "result.dat")
            self.run_tool("MMPBSA.py", *flags, AMBERHOME=str(home), PATH=f"{home}/bin:{os.environ['PATH']}")
            totals.append(float(re.search(r"TOTAL +(\S+)", self.read("result.dat"))[1]))
        self.assertIn("mdgpu", self.read("_MMPBSA_complex_gb.mdout.0"))
        self.assertAlmostEqual(*totals, delta=0.002)


if __name__ == "__main__":
    unittest.main()
