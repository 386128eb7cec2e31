"""The hydration example, cut short, and other programs' reading of it. Usage: hydration_test.py PROGRAM"""

import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

if not (importlib.util.find_spec("alchemlyb") and shutil.which("edgembar-amber2dats.py")):
    print("Skipped: the tests that need alchemlyb and edgembar. scripts/ecosystem installs them.")
    sys.exit(77)

import numpy as np
from alchemlyb.parsing import amber
from loguru import logger

ROOT, PROGRAM = Path(__file__).resolve().parents[2], Path(sys.argv.pop(1)).resolve()
SAMPLES, WINDOWS = 20, 12
KT = 0.0019872043 * 298.15


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Example(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        top = Path(scratch.name)
        for folder in ("inputs/hydration", "tools"):
            shutil.copytree(ROOT / folder, top / folder)
        shutil.copy(ROOT / "inputs/protocol.sh", top / "inputs")
        for name, length in (("equilibrate", "nstlim=500"), ("windows", f"nstlim=20, numexchg={SAMPLES}")):
            mdin = top / f"inputs/hydration/{name}.in"
            text = re.sub(r"ntpr=\d+", "ntpr=20", mdin.read_text()).replace("ig=-1", "ig=1")
            mdin.write_text(re.sub(r"nstlim=\d+", length, text))
        cls.folder = top / "out"
        cls.printed = run(top / "inputs/hydration/run.sh", cls.folder, PROGRAM, "--device", "cpu")
        cls.mdout = cls.folder / "window.out.004"
        steps = cls.mdout.read_text().partition("A V E R A G E S")[0]
        cls.slopes = np.array(re.findall(r"DV/DL  = *(\S+)", steps)[::2], float)
        cls.energies = np.array(re.findall(r"Energy at \S+ = *(\S+)", steps), float).reshape(-1, WINDOWS)

    def test_it_ends_with_a_free_energy_and_a_picture(self):
        self.assertAlmostEqual(float(re.search(r"MBAR  ΔG = (\S+)", self.printed)[1]), -3.5, delta=3)
        self.assertEqual((self.folder / "free-energy.png").read_bytes()[1:4], b"PNG")

    def test_alchemlyb(self):
        logger.remove()
        found = amber.extract(str(self.mdout), 298.15)
        self.assertEqual(found["u_nk"].shape, (SAMPLES, WINDOWS))
        self.assertEqual(set(found["dHdl"].index.get_level_values("lambdas")), {0.32})
        np.testing.assert_allclose(found["dHdl"].dHdl * KT, self.slopes, rtol=1e-5)
        np.testing.assert_allclose(found["u_nk"] * KT, self.energies - self.energies[:, 4:5], rtol=1e-5)

    def test_edgembar(self):
        (self.folder / "dats").mkdir()
        run("edgembar-amber2dats.py", "-o", "dats", "-r", "rem.log", self.mdout, cwd=self.folder)
        slopes = np.loadtxt(self.folder / "dats/dvdl_0.32000000.dat")[:, 1]
        energies = np.loadtxt(self.folder / "dats/efep_0.32000000_0.40000000.dat")[:, 1]
        np.testing.assert_allclose(slopes, self.slopes, atol=1e-4)
        np.testing.assert_allclose(energies, self.energies[:, 5], atol=1e-4)


if __name__ == "__main__":
    unittest.main(warnings="ignore")
