"""The check that a GPU passes before a run. Usage: gpu_check_test.py PROGRAM [unittest's arguments]"""

import unittest
from pathlib import Path

from job import Job

TESTS = Path(__file__).resolve().parents[1]
WATER, METHANOL = TESTS / "physics" / "water", TESTS / "conformance" / "systems" / "methanol"
LANGEVIN_MONTE_CARLO = {"ntt": 3, "gamma_ln": 2, "ntp": 1, "barostat": 2, "mcbarint": 100}
BERENDSEN = {"ntt": 1, "tautp": 5, "ntp": 1, "barostat": 1, "taup": 5}


class GpuCheck(Job):
    """Each job is a single step, so only the check can meet a fault in what later steps do."""

    visible_devices = "0"

    def setUp(self):
        super().setUp()
        self.load(WATER)

    def write_mdin(self, **changes):
        super().write_mdin(**{"nstlim": 1, "cut": 6, "ig": 1, "ntwx": 0} | changes)

    def test_a_sound_card_passes(self):
        self.write_mdin(**LANGEVIN_MONTE_CARLO)
        self.assertEqual(self.mdgpu().stderr, "")
        self.assertRegex(self.read("mdout"), r"(?s)\| *4 trial steps agree with the CPU.*graphs.*same bits")

    def test_a_sound_card_passes_where_its_rounding_shifts_the_pressure(self):
        self.load(METHANOL)  # Its distant hydrogens attract each other by less than a GPU's unit of force.
        self.write_mdin(**BERENDSEN, cut=14)
        self.assertEqual(self.mdgpu().stderr, "")

    def test_a_fault_in_the_integrator_is_caught(self):
        self.assert_refused("trial step 1 .* is wrong: it was not counted", SIMT_LOSE="Update<")

    def test_a_fault_in_a_later_list_is_caught(self):
        # The first three sorts and searches are those of the first forces and the first step.
        self.assert_refused(
            r"trial step 2 \(with new neighbour lists\)", SIMT_LOSE="PairList)", SIMT_LOSE_AFTER="6"
        )

    def test_a_fault_in_the_thermostat_is_caught(self):
        self.write_mdin(ntt=1, tautp=5, nscm=0)
        self.assert_refused("trial step 1 .* is wrong: the velocity of atom", SIMT_LOSE="Rescale")

    def test_a_fault_in_berendsens_barostat_is_caught(self):
        self.write_mdin(**BERENDSEN, efx=0.01)  # With a method, the molecular virial is a kernel of its own.
        self.assert_refused("trial step 1 .* is wrong: the cell", SIMT_LOSE="(mdgpu::MolecularVirial")
        self.write_mdin(**BERENDSEN | {"ntt": 0})
        self.assert_refused("trial step 1 .* is wrong: the position of atom", SIMT_LOSE="Rescale")

    def test_a_fault_in_a_volume_move_is_caught(self):
        self.write_mdin(**LANGEVIN_MONTE_CARLO)
        self.assert_refused("trial step 3 ", SIMT_LOSE="Rescale")
        self.assert_refused("trial step 4 ", SIMT_LOSE="TrialCopy")  # which undoes a rejected move

    def test_a_run_does_without_graphs_that_fail(self):
        self.write_mdin(nstlim=3, ntpr=3)
        self.mdgpu("--no-graphs")
        expected = self.state_in("restrt")
        for fault, cause in (("1", "differ from those launched one by one"), ("2", "instantiate a graph")):
            self.assertRegex(self.mdgpu("-O", SIMT_GRAPH_FAULT=fault).stderr, f"without CUDA graphs.*{cause}")
            self.assertIn("without CUDA graphs", self.read("mdout"))
            self.assertEqual(self.state_in("restrt"), expected)


if __name__ == "__main__":
    unittest.main()
