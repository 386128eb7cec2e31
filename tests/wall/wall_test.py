"""The example of a method. Usage: wall_test.py PROGRAM [unittest's arguments]"""

import csv
import math
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "engine"))
from job import ATOMS, MPIRUN, ONE_STEP, PROGRAM, NetCDF, read_rst7
from stored_test import StoredRun

RADIUS, STIFFNESS = 45, 0.01  # Å and kcal/mol/Å²
RUN = {"nstlim": 7, "cut": 6, "ntwf": 1, "ntt": 3, "gamma_ln": 2, "ig": 1}
RUN |= {"ntp": 1, "barostat": 2, "mcbarint": 2}


class Wall(StoredRun):
    visible_devices = "0"
    program = (PROGRAM, "--device", "cpu")

    def command(self, *flags):
        return [*self.program, *flags]

    def first_step(self, radius, *flags):
        """Its energies and forces."""
        self.write_mdin(nstlim=1, cut=6, ntwf=1, wall_radius=radius)
        self.mdgpu("-O", "--energy-log", "log.csv", *flags)
        energies = next(csv.DictReader(self.read("log.csv").splitlines()))
        return energies, NetCDF(self.folder / "mdfrc").values("forces")

    def results(self):
        files = {name: (self.folder / name).read_bytes() for name in ("restrt", "mdcrd", "mdout.wall")}
        return files | {"mdout": self.printed_results()}

    def test_its_energy_and_forces_follow_the_formula_on_either_device(self):
        x = read_rst7(self.read("inpcrd"))
        radii = [math.hypot(*x[3 * atom : 3 * atom + 3]) for atom in range(ATOMS)]
        energy = sum(STIFFNESS * max(0, r - RADIUS) ** 2 for r in radii)
        self.assertGreater(energy, 1)
        for device in ("cpu", "gpu"):
            self.program = (PROGRAM, "--device", device)
            (free, free_forces), (held, held_forces) = self.first_step(1000), self.first_step(RADIUS)
            self.assertAlmostEqual(float(held["WALL"]), energy, delta=1e-3)
            self.assertAlmostEqual(float(held["EPtot"]) - float(free["EPtot"]), energy, delta=1e-3)
            self.assertRegex(self.read("mdout"), rf"WALL *= *{float(held['WALL']):.4f}")
            for k, (before, after) in enumerate(zip(free_forces, held_forces, strict=True)):
                r = radii[k // 3]
                self.assertAlmostEqual(
                    after - before, -2 * STIFFNESS * max(0, r - RADIUS) * x[k] / r, delta=1e-4
                )

    def test_its_keyword_is_checked_like_any_other(self):
        self.write_mdin(wall_radius=-1)
        self.assert_refused(r"mdin:\d+: wall_radius")

    def test_its_log_and_its_count_survive_a_stop_and_are_the_same_on_three_ranks(self):
        self.write_mdin(wall_radius=RADIUS, **RUN)
        for device in ("cpu", "0"):
            self.program = (PROGRAM, "--device", device)
            self.mdgpu("-O")
            expected = self.results()
            heading, *rows = (line.split() for line in self.read("mdout.wall").splitlines())
            self.assertEqual((heading, [step for step, _ in rows]), (["step", "count"], ["2", "4", "6"]))
            self.assertLess(int(rows[0][1]), int(rows[1][1]))
            self.assertRegex(self.read("mdout"), r"(?s)A V E R A G E S.*WALL")
            for _ in range(3):
                self.mdgpu("-O", *ONE_STEP, status=75)
            self.program = (*MPIRUN, "-np", "3", f"{PROGRAM}.mpi", "--device", device)
            self.mdgpu("-O", *ONE_STEP, status=75)
            self.assertIn("resuming after step 4", self.mdgpu("-O").stderr)
            found = self.results()
            self.assertEqual([name for name in expected if found[name] != expected[name]], [])

    def test_a_new_term_and_a_new_log_do_not_spoil_the_checkpoints_of_a_release(self):
        top = self.folder
        for name in ("single", "steered", "minimisation"):
            ends = []
            for program in (PROGRAM.with_name("mdgpu"), PROGRAM):
                self.folder, self.program = top / program.name, (program, "--device", "cpu")
                self.assertIn("resuming after step 5", self.mdgpu(*self.unpack(name), "--resume").stderr)
                printed = [line for line in self.printed_results() if "WALL" not in line]
                ends.append((self.contents("restrt"), printed, name == "single" and self.read("log.csv")))
            self.assertEqual(*ends)


if __name__ == "__main__":
    unittest.main()
