"""Reading, setting, saving and scoring states, and changing the temperature and λ."""

import pickle

import mdgpu
import numpy as np
from support import CONTINUED, IMPLICIT, LANGEVIN, MONTE_CARLO, RIGID, TRANSFORMED, Folder

MIXED = LANGEVIN | TRANSFORMED | {"ntf": 1}


class States(Folder):
    def test_a_state_survives_a_file_and_a_pickle(self):
        for steps in (0, 5):  # Before the first step, the velocities are not yet half a step behind.
            sim = self.simulation(**LANGEVIN | MONTE_CARLO)
            sim.step(steps)
            sim.state.save("saved")
            pickled = pickle.dumps(sim.state)
            sim.step(6)
            for state in (mdgpu.State.load("saved"), pickle.loads(pickled)):
                other = self.simulation(**LANGEVIN | MONTE_CARLO)
                other.state = state
                other.step(6)
                self.assert_same(other, sim)
                self.assertEqual(other.step_count, steps + 6)

    def test_the_command_and_the_module_go_on_from_each_other(self):
        keywords = LANGEVIN | MONTE_CARLO
        whole = self.command(nstlim=12, **keywords)
        sim = self.simulation(**keywords)
        sim.state = self.command(nstlim=3, **keywords)
        sim.step(3)
        later = self.simulation(sim.state, **keywords | CONTINUED)
        later.step(3)
        later.state.save("saved")
        self.assert_same(self.command("-c", "saved", nstlim=3, **keywords | CONTINUED), whole)

    def test_setting_what_was_read_changes_nothing(self):
        self.load("opc")
        plain, touched = (self.simulation(**LANGEVIN | {"ntp": 1}) for _ in range(2))
        for steps in (2, 3):
            touched.positions, touched.velocities, touched.box = plain.positions, plain.velocities, plain.box
            plain.step(steps)
            touched.step(steps)
        self.assert_same(touched, plain)

    def test_arrays_are_checked_and_cannot_be_edited_in_place(self):
        sim = self.simulation(**LANGEVIN)
        before = sim.state
        for name, value, words in (
            ("positions", sim.positions[1:], r"the shape is \(70, 3\), but must be \(71, 3\)"),
            ("positions", sim.positions * 1e9, "lies over"),
            ("velocities", sim.velocities * np.nan, "not finite"),
            ("box", [10, 10, 10], "not under half the box width"),
            ("box", [40, 40, 40, 10, 10, 170], "not a cell"),
            ("temperature", -1, "out of range"),
            ("clambda", 0.5, "needs a transformation"),
            ("seed", -1, "not from 0"),
        ):
            with self.subTest(words), self.assertRaisesRegex(mdgpu.Error, words):
                setattr(sim, name, value)
        with self.assertRaisesRegex(ValueError, "read-only"):
            sim.positions[0] = 0
        self.assert_same(sim, before)

    def test_velocities_are_in_angstroms_per_ps(self):
        self.load("vacuum")
        sim = self.simulation(nscm=0, **IMPLICIT)
        start = sim.positions
        sim.velocities = np.full_like(start, 2)
        sim.step(100)
        np.testing.assert_allclose(
            np.average(sim.positions - start, axis=0, weights=sim.masses), 0.2, atol=1e-4
        )

    def test_atoms_that_were_wrapped_one_by_one_are_made_whole(self):
        self.load("water")
        sim = self.simulation()
        energy = sim.potential_energy
        sim.positions = sim.positions % sim.box[:3]
        self.assertAlmostEqual(sim.potential_energy, energy, places=2)

    def test_another_box_gives_the_energy_of_a_start_in_that_box(self):
        sim = self.simulation(ntp=1)
        for box in (sim.box * [1.08, 1, 1, 1, 1, 1], sim.box * [2, 2, 2, 1, 1, 1], [50, 50, 50, 70, 80, 100]):
            sim.box = box
            np.testing.assert_array_equal(sim.box, box)
            self.assertAlmostEqual(
                sim.potential_energy, self.simulation(sim.state).potential_energy, delta=0.03
            )

    def test_branches_differ_only_by_their_seeds(self):
        sim = self.simulation(**LANGEVIN)
        sim.step(2)
        parent, children = sim.state, []
        for seed in (1, 2, 1):
            sim.state, sim.seed = parent, seed
            sim.step(3)
            children.append(sim.state)
        self.assert_differ(children[0], children[1])
        self.assert_same(children[0], children[2])
        self.assert_same(self.simulate_from(parent, ig=2), children[1])

    def simulate_from(self, state, **keywords):
        sim = self.simulation(state, **LANGEVIN | CONTINUED | keywords)
        sim.step(3)
        return sim

    def test_each_draw_of_velocities_is_new_and_has_its_temperature(self):
        self.load("water")
        sim, twin = (self.simulation(ig=4, temp0=200) for _ in range(2))
        drawn = []
        for kelvin in (None, 200, 500):
            sim.draw_velocities(kelvin)
            twin.draw_velocities(kelvin)
            self.assert_same(sim, twin)
            twice_kinetic = np.mean(sim.masses[:, None] * (sim.velocities / 20.455) ** 2)
            self.assertAlmostEqual(twice_kinetic / 1.987e-3 / (kelvin or 200), 1, delta=0.05)
            drawn.append(sim.velocities.ravel())
        self.assertLess(abs(np.corrcoef(drawn[:2])[0, 1]), 0.05)

    def test_a_state_without_velocities_gets_some(self):
        sim = self.simulation()
        sim.state = mdgpu.State.load("inpcrd")
        self.assertGreater(sim.energies["TEMP(K)"], 200)

    def test_a_new_temperature_equals_a_new_simulation(self):
        for thermostat in ({}, {"ntt": 11, "gamma_ln": 0, "tautp": 0.1}):
            sim = self.simulation(**LANGEVIN | MONTE_CARLO | thermostat)
            sim.step(3)
            expected = self.simulate_from(sim.state, temp0=900, **MONTE_CARLO | thermostat)
            sim.temperature = 900
            sim.step(3)
            self.assertEqual(sim.temperature, 900)
            self.assert_same(sim, expected)

    def test_a_new_lambda_equals_a_new_simulation(self):
        self.load("cluster")
        keywords = MIXED | {"ntr": 1, "restraintmask": "@CA", "restraint_wt": 5, "reference": "inpcrd"}
        sim = self.simulation(**keywords)
        sim.step(3)
        for value in (0.4, 0.2, 0):
            expected = self.simulate_from(sim.state, clambda=value, **keywords)
            sim.clambda = value
            sim.step(3)
            self.assert_same(sim, expected)
            self.assertEqual(sim.energies, expected.energies)

    def test_lambda_cannot_change_under_an_mdout(self):
        self.load("cluster")
        with self.assertRaisesRegex(mdgpu.Error, "cannot change while an mdout is written"):
            self.simulation(mdout="mdout", **MIXED).clambda = 0.5

    def test_scores_are_the_commands(self):
        self.load("opc")
        self.command(nstlim=6, ntwx=2, iwrap=1, ntp=1, **LANGEVIN)
        self.command("-y", "mdcrd", "-x", "unused", "-r", "scored", "--energy-log", "log.csv", imin=5)
        expected = np.genfromtxt("log.csv", delimiter=",", names=True)
        sim = self.simulation()
        before = sim.state
        scores = sim.score("mdcrd")
        np.testing.assert_allclose(scores["EPtot"], expected["ENERGY"], rtol=1e-12)
        self.assertNotIn("EKtot", scores)
        self.assert_same(sim, before)

    def test_arrays_of_frames_are_scored_and_the_run_goes_on_unchanged(self):
        sim, plain = (self.simulation(**LANGEVIN | MONTE_CARLO) for _ in range(2))
        seen = []
        for _ in range(3):
            sim.step(2)
            seen.append((sim.positions, sim.box, sim.potential_energy, sim.forces))
        frames, boxes, energies, forces = map(np.array, zip(*seen, strict=True))
        scores = sim.score(frames, boxes, forces=True)
        np.testing.assert_array_equal(scores["EPtot"], energies)
        np.testing.assert_array_equal(scores["forces"], forces)
        frames[1, -3:] = frames[1, -6:-3]
        with self.assertRaisesRegex(mdgpu.BlowUp, "frame 1: atom .* overlap"):
            sim.score(frames)
        sim.step(2)
        plain.step(8)
        self.assert_same(sim, plain)

    def test_masks_select_indices_from_0(self):
        self.assertEqual(self.simulation(**RIGID).select(":2@OG,HG").tolist(), [13, 14])
