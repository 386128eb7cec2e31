"""PLUMED. Usage: plumed_test.py PROGRAM [unittest's arguments]"""

import math
import unittest

from support import HILLS, LANGEVIN, MONTE_CARLO, ONE_STEP, Sampling, needs_plumed

KJ = 4.184
SHORT = {"nstlim": 10, "cut": 7, "tol": 1e-8}


class Plumed(Sampling):
    def biased(self, actions, **keywords):
        self.write("plumed.dat", actions)
        self.write_mdin(**SHORT | {"plumed": 1} | keywords)
        return self.energy_log()

    def assert_same_positions(self, a, b):
        self.assertLess(math.dist(a["coordinates"], b["coordinates"]), 2e-3)


@needs_plumed
class Biases(Plumed):
    def test_a_restraint_is_that_of_disang(self):
        """The run starts with half a step back, which needs the bias too. Atom 3001 is an extra point."""
        start = {"irest": 0, "ntx": 5, "ntpr": 5, "ntwx": 0}
        for system, atoms in (("peptide-hmr", "5,60"), ("opc-octahedron", "5,3001")):
            self.load(system)
            self.biased(
                f"d: DISTANCE ATOMS={atoms} NOPBC\nRESTRAINT ARG=d AT=0.1 KAPPA={2 * KJ * 100}\n", **start
            )
            biased = self.state_in("restrt")
            self.write("disang", f"&rst iat={atoms}, r0=1, k0=1 /\n")
            self.write_mdin("&wt type='END' /\nDISANG=disang\n", **SHORT | start | {"nmropt": 1})
            self.assertGreater(self.energy_log()[0]["RESTRAINT"], 4)
            self.assert_same_positions(biased, self.state_in("restrt"))

    def test_a_bias_on_the_volume_is_a_pressure(self):
        bar = 1e5 * 1e-27 * 6.0221367e23 / 1000  # kJ/mol/nm³
        for barostat in ({"ntp": 1, "taup": 0.1}, MONTE_CARLO | {"mcbarint": 1, "ig": 1}):
            biased = self.biased(f"v: VOLUME\nRESTRAINT ARG=v AT=0 SLOPE={5000 * bar}\n", **barostat)
            for pressure in (5001, 1):
                self.write_mdin(**SHORT | barostat | {"pres0": pressure})
                gap = abs(self.energy_log()[-1]["VOLUME"] - biased[-1]["VOLUME"])
                self.assertTrue(gap < 0.1 if pressure > 1 else gap > 20, gap)

    def test_a_bias_on_the_energy_scales_forces_and_virial(self):
        pressed = {"ntp": 1, "taup": 1e6}
        biased = self.biased("e: ENERGY\nRESTRAINT ARG=e AT=0 SLOPE=-0.2\n", **pressed)
        state = self.state_in("restrt")
        self.write_mdin(**SHORT | pressed | {"scaledMD": 1, "scaledMD_lambda": 0.8})
        scaled = self.energy_log()
        self.assert_same_positions(state, self.state_in("restrt"))
        self.assertAlmostEqual(biased[0]["VIRIAL"], 0.8 * scaled[0]["VIRIAL"], delta=0.01)

    def test_steps_between_strides_change_nothing(self):
        """A PRINT at every step makes the host wait at those for which PLUMED otherwise asks nothing."""
        actions = "d: DISTANCE ATOMS=5,60\nRESTRAINT ARG=d AT=0.3 KAPPA=900 STRIDE=3\n"
        states = []
        for more in ("", "e: DISTANCE ATOMS=1,2\nPRINT ARG=e FILE=COLVAR\n"):
            self.biased(actions + more, **MONTE_CARLO | LANGEVIN | {"mcbarint": 4, "ntpr": 10, "ntwx": 0})
            states.append(self.state_in("restrt"))
        self.assertEqual(*states)


class Protocols(Plumed):
    @needs_plumed
    def test_resuming_loses_no_hill_and_repeats_none(self):
        self.biased(HILLS, **LANGEVIN | {"nstlim": 7})
        expected, state = [self.rows(name) for name in ("HILLS", "COLVAR")], self.state_in("restrt")
        self.assertEqual(len(expected[0]), 3)
        self.take_results()
        for _ in range(6):
            self.mdgpu("--resume", *ONE_STEP, status=75)
            for name in ("HILLS", "COLVAR"):  # as a kill after the checkpoint leaves them
                self.write(name, self.read(name) + " 9.0 0.5 0.5 0.01 0.1 5 -1\n 9.1 0.")
        self.mdgpu("--resume")
        for name, rows in zip(("HILLS", "COLVAR"), expected, strict=True):
            for a, b in zip(self.rows(name), rows, strict=True):
                self.assertLess(math.dist(a, b), 1e-4)
        self.assert_same_positions(self.state_in("restrt"), state)
        self.assertEqual(list(self.folder.glob("bck.*")), [])

    @needs_plumed
    def test_what_would_lose_hills_is_not_resumed(self):
        self.biased(
            HILLS.replace(
                "FILE=HILLS", "GRID_MIN=0,-pi GRID_MAX=4,pi GRID_BIN=50,50 GRID_WFILE=grid GRID_WSTRIDE=2"
            )
        )
        for actions, damage, message in (
            (
                self.read("plumed.dat").replace("WFILE=grid GRID_WSTRIDE=2", "RFILE=grid"),
                None,
                "would read grid again",
            ),
            (HILLS.replace("COLVAR", "COLVAR.gz"), None, "COLVAR.gz is compressed"),
            (HILLS, "COLVAR", "COLVAR: no longer holds what PLUMED had written by step 1"),
        ):
            self.write("plumed.dat", actions)
            said = self.mdgpu("-O", "--fresh", *ONE_STEP, status=75).stderr
            if damage:
                self.write(damage, "")
            else:
                self.assertIn("it cannot be resumed", said)
            self.assert_refused(message, "-O")

    @needs_plumed
    def test_plumed_may_end_the_run(self):
        actions = "d: DISTANCE ATOMS=5,60\nt: TIME\nCOMMITTOR ARG=t STRIDE=3 BASIN_LL1=0.005 BASIN_UL1=1\n"
        self.biased(actions, nstlim=100, ntpr=50, ntwx=0)
        self.assertRegex(self.read("mdout"), r"(?s)PLUMED ended the run after step 4.*Total wall time")
        self.assertEqual(self.state_in("restrt")["mdgpu_step"], [4])
        self.assertIn("the run is complete", self.mdgpu("--resume", "--energy-log", "log.csv").stderr)

    @needs_plumed
    def test_a_bad_input_is_named(self):
        self.write_mdin(plumed=1)
        for actions, message in (("DISTANSE ATOMS=1,2\n", "DISTANSE"), ("DISTANCE ATOMS=1,99999\n", "range")):
            self.write("plumed.dat", actions)
            self.assert_refused(f"plumed.dat: PLUMED stops: .*{message}")

    def test_a_missing_library_or_input_is_named(self):
        self.write_mdin(plumed=1)
        self.assert_refused("plumed.dat")
        self.write("plumed.dat", HILLS)
        self.assert_refused("absent.so.* set PLUMED_KERNEL", PLUMED_KERNEL="/absent.so")
        self.assert_refused("is not the kernel of PLUMED", PLUMED_KERNEL="libm.so.6")
        self.assertIn("not built for replicas", self.mdgpu("--replicas", "2", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
