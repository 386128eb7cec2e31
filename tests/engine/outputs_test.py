"""A protocol's other outputs, and --check. Usage: outputs_test.py PROGRAM [unittest's arguments]"""

import re
import unittest

from job import ATOMS, Job, NetCDF, energy_blocks, stack_two_waters

RESTRAINED = {"ntr": 1, "restraint_wt": 5, "restraintmask": "':1-3 & !@H='"}


class Outputs(Job):
    def values(self, name, variable, frame=0):
        return NetCDF(self.folder / name).values(variable, frame)

    def ascii_numbers(self, name):
        lines = self.read(name).splitlines()[1:]
        return [float(line[at : at + 8]) for line in lines for at in range(0, len(line), 8)]

    def test_every_trajectory_holds_the_same_steps_in_either_format(self):
        self.write_mdin(nstlim=4, ntwx=2, ntwv=-1, ntwf=-1)
        self.mdgpu("-x", "all")
        for variable in ("coordinates", "velocities"):
            for ours, exact in zip(
                self.values("all", variable, 1), self.values("restrt", variable), strict=True
            ):
                self.assertAlmostEqual(ours, exact, delta=1e-5)
        self.write_mdin(nstlim=4, ntwx=4, ntwv=4, ntwf=4, ioutfm=0, ntwprt=10)
        self.mdgpu("-O", "-v", "v", "-frc", "f")
        for name, variable, more in (("mdcrd", "coordinates", 3), ("v", "velocities", 0), ("f", "forces", 0)):
            found = self.ascii_numbers(name)
            unit = 20.455 if name == "v" else 1  # As in Amber, ASCII velocities are in its own unit of time.
            self.assertEqual(len(found), 30 + more)
            for ours, exact in zip(found, self.values("all", variable, 1)[:30], strict=False):
                self.assertAlmostEqual(ours, exact / unit, delta=6e-4)

    def test_the_table_and_the_running_averages_agree_with_the_printed_steps(self):
        self.write_mdin(nstlim=4, ntwx=0)
        self.mdgpu()
        totals = [block["Etot"] for block in energy_blocks(self.folder / "mdout").values()]
        self.write_mdin(nstlim=4, ntwx=0, ntpr=4, ntwe=3, ntave=2)
        self.assertIn("slows the run", self.mdgpu("-O", "-e", "table").stderr)
        (row,) = re.findall(r"(?m)^L0 +(\d+) +\S+ +(\S+)", self.read("table"))
        self.assertEqual(row[0], "3")
        self.assertAlmostEqual(float(row[1]), totals[2], delta=1e-4)
        means = re.findall(r"(?s)A V E R A G E S +O V E R +(\d+) .*?Etot += +(\S+)", self.read("mdout"))
        for (count, mean), steps in zip(means, (totals[:2], totals[2:], totals), strict=True):
            self.assertEqual(int(count), len(steps))
            self.assertAlmostEqual(float(mean), sum(steps) / len(steps), delta=1e-4)

    def test_numbered_restarts_and_a_suffix(self):
        self.write_mdin(nstlim=5, ntwr=-2, ntwx=0)
        self.mdgpu("-r", "r")
        self.assertEqual({name for name in self.outputs() if name[0] == "r"}, {"r", "r_2", "r_4", "r_5"})
        self.write_mdin(ntwx=0)
        self.mdgpu("-suffix", "b")
        self.assertLessEqual({"mdout.b", "restrt.b"}, set(self.outputs()))

    def test_appending_keeps_every_frame_and_refuses_another_kind(self):
        self.mdgpu()
        first = [self.values("mdcrd", "coordinates", frame) for frame in (0, 1)]
        self.mdgpu("-A", "-c", "restrt")
        self.assertTrue([self.values("mdcrd", "coordinates", frame) for frame in (0, 1)] == first)
        self.assertAlmostEqual(self.values("mdcrd", "time", 3)[0], self.values("restrt", "time")[0], 5)
        self.assertEqual(self.read("mdout").count("5.  TIMINGS"), 2)
        self.write_mdin(ntwprt=10)
        self.assert_refused("mdcrd", "-A")

    def test_a_wrapped_solute_keeps_its_reference(self):
        def move_by_a_cell(numbers):
            for x in range(0, 3 * ATOMS, 3):
                numbers[x] += numbers[-6]

        self.write_mdin(**RESTRAINED)
        (self.folder / "refc").write_text(self.read("inpcrd"))
        self.edit_start(move_by_a_cell)
        self.assertIn("nearest images", self.mdgpu().stderr)
        self.assertLess(energy_blocks(self.folder / "mdout")[1]["RESTRAINT"], 1e-3)
        self.assertRegex(self.read("mdout"), r"matches \d+ atoms")

    def test_the_log_of_a_method_may_not_overwrite_its_input(self):
        (self.folder / "rst").write_text("&rst iat=5,60, r1=0, r2=8, r3=8, r4=99, rk2=1, rk3=1 /\n")
        self.write_mdin(
            "&wt type='DUMPFREQ', istep1=1 /\n&wt type='END' /\nDISANG=rst\nDUMPAVE=rst\n", nmropt=1
        )
        self.assert_refused("DISANG and DUMPAVE name the same file", "-O")


class Check(Job):
    def test_says_what_a_job_would_do_and_writes_nothing(self):
        self.write_mdin(nstlim=500_000, ntwx=5000, ntt=3, gamma_ln=1, ntp=1, barostat=2, **RESTRAINED)
        text = self.mdgpu("--check", "-p", "prmtop", "-ref", "inpcrd", CUDA_VISIBLE_DEVICES="0").stdout
        for words in (
            "NPT dynamics for 1 ns",
            "Langevin",
            "Monte Carlo",
            "mdcrd would get 100 frames, or 3.7 MB",
        ):
            self.assertIn(words, text)
        self.assertRegex(
            text, rf"Restraints hold [1-9]\d atoms to the reference.\nThe system has {ATOMS} atoms"
        )
        self.assertEqual(self.outputs(), {})

    def test_takes_an_mdin_by_itself(self):
        (self.folder / "prmtop").unlink()
        self.write_mdin(imin=1, maxcyc=50)
        self.assertIn("minimise for up to 50 cycles", self.mdgpu("--check", "-i", "mdin").stdout)
        self.write_mdin(**RESTRAINED | {"restraintmask": "'(:1'"})
        self.assert_refused("restraintmask", "--check", "-i", "mdin")

    def test_refuses_what_a_run_would(self):
        self.write_mdin(**RESTRAINED)
        self.assert_refused("refc", "--check", "-p", "prmtop")
        self.write_mdin()
        self.edit_start(stack_two_waters)
        self.assert_refused("step 1: .* overlap", "--check", "-p", "prmtop")

    def test_a_step_that_redraws_velocities_prints_the_temperature_before_it(self):
        self.write_mdin(ntt=2, vrand=2, temp0=600, nstlim=3, ig=1)
        self.mdgpu()
        first, redrawn, after = (block["TEMP(K)"] for block in energy_blocks(self.folder / "mdout").values())
        self.assertAlmostEqual(redrawn, first, delta=10)
        self.assertAlmostEqual(after, 600, delta=50)


if __name__ == "__main__":
    unittest.main()
