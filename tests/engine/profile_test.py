"""--profile, --tune and the overlap of output. Usage: profile_test.py PROGRAM [unittest's arguments]"""

import fcntl
import os
import re
import subprocess
import time
import unittest

from job import ATOMS, PROGRAM, Job


class OnAnyDevice(Job):
    visible_devices = "0" if "emulated" in PROGRAM.name else ""

    def test_the_profile_accounts_for_the_step_and_changes_no_bit(self):
        self.write_mdin(ig=1)
        self.mdgpu()
        plain = self.outputs()
        text = self.mdgpu("-O", "--profile").stdout
        for name in ("restrt", "mdcrd"):
            self.assertEqual(self.outputs()[name], plain[name])
        shares = {name: float(share) for name, share in re.findall(r"^(.+?) +[\d.]+ +([\d.]+)%$", text, re.M)}
        self.assertEqual(shares.pop("All"), 100)
        self.assertAlmostEqual(sum(shares.values()), 100, delta=0.05 * len(shares))
        self.assertLessEqual({"PairForces", "BondedForces", "GatherForces"}, shares.keys())
        self.assertTrue(35 < float(re.search(r"Useful pair slots: ([\d.]+)%", text)[1]) < 55, text)
        self.assertIn("".join(f"| {line}\n" for line in text.splitlines()), self.read("mdout"))

    def test_a_wrong_switch_is_refused_with_the_right_ones(self):
        self.assert_refused("no switch 'skin'; give one of .*spreading", "--tune", "skin=2")
        self.assert_refused("cannot be '100'; give one of 32, 64", "--tune", "item-threads=100")
        self.assert_refused("NAME=VALUE", "--tune", "tiled")


class OnEmulatedGpu(Job):
    visible_devices = "0"

    def test_the_next_steps_run_while_a_frame_is_written(self):
        self.write_mdin(nstlim=3, ioutfm=0)
        graphs = self.folder / "graphs"
        graphs.touch()
        os.mkfifo(self.folder / "mdcrd")
        surroundings = self.surroundings(SIMT_GRAPH_LOG=str(graphs))
        with (
            subprocess.Popen(self.command("-O"), **surroundings) as run,
            (self.folder / "mdcrd").open() as pipe,
        ):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)  # The first frame is stuck until it is read.
            deadline = time.monotonic() + 120
            # The start-up check runs three graphs first.
            while (steps := len(self.read("graphs").split()) - 3) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
            frames = pipe.read()
        self.assertEqual((steps, run.returncode), (2, 0))
        self.assertEqual(len(frames.splitlines()), 1 + 3 * (-(-3 * ATOMS // 10) + 1))


if __name__ == "__main__":
    unittest.main()
