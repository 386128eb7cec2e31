"""Targeted MD, further forms of &rst and &wt, and iwrap=2. Usage: targeted_test.py PROGRAM"""

import math
import unittest

from support import IMPLICIT, LANGEVIN, MONTE_CARLO, TARGET, NetCDF, Sampling, read_rst7

DISANG = "&wt type='END' /\nDISANG=disang\n"


class Targeted(Sampling):
    def setUp(self):
        super().setUp()
        self.prepare("titratable")
        for index in range(0, 90, 7):
            self.move_start(index, math.sin(index), "refc")

    def test_forces_are_the_slopes_of_the_energy(self):
        self.assert_forces_are_slopes([5, 20], **IMPLICIT | TARGET)
        held = {"ntr": 1, "restraint_wt": 1, "restraintmask": "':8'", "tgtfitmask": "''"}
        self.assert_forces_are_slopes([5], **IMPLICIT | TARGET | held)

    def test_the_rmsd_does_not_depend_on_where_the_reference_lies(self):
        """Half a turn is the hardest rotation for a quaternion."""
        self.write_mdin(**IMPLICIT | TARGET | {"nstlim": 0, "tgtrmsmask": "':2-6'"})
        expected = self.energy_log()[0]["RMSD"]
        self.assertGreater(expected, 0.1)
        numbers = read_rst7(self.read("refc"))[: 3 * 119]
        for turn in (lambda x, y, z: (-x, -y, z + 40), lambda x, y, z: (y, z, x)):
            turned = [x for k in range(0, len(numbers), 3) for x in turn(*numbers[k : k + 3])]
            rows = ("".join(f"{x:12.7f}" for x in turned[k : k + 6]) for k in range(0, len(turned), 6))
            self.write("refc", "\n".join(["turned", "  119", *rows]) + "\n")
            self.assertAlmostEqual(self.energy_log()[0]["RMSD"], expected, delta=1e-6)

    def test_the_target_follows_its_card_through_a_resumed_run(self):
        cards = "&wt type='TGTRMSD', istep1=0, istep2=4, value1=1, value2=3 /\n&wt type='END' /\n"
        self.write_mdin(cards, **IMPLICIT | TARGET | {"nmropt": 1, "nstlim": 4, "ig": 1})
        self.assert_goes_on_from_every_step(4)
        self.assertEqual([row["Target RMSD"] for row in self.energy_log()], [1, 1.5, 2, 2.5])

    def test_a_sum_of_distances(self):
        self.write("disang", "&rst iat=5,-1, 40,5, 60,80, igr2=20,21, rstwt=1,-2,0.5, r0=-7, k0=2 /\n")
        self.assert_forces_are_slopes([5, 21, 80], DISANG, **IMPLICIT | {"nmropt": 1})
        self.assertGreater(self.energy_log()[0]["RESTRAINT"], 1)

    def test_a_well_by_its_centre(self):
        logs = []
        for wells in (
            ("r0=6, k0=4", "r0=100, k0=9", "k0=7"),
            (
                "r1=0, r2=6, r3=6, r4=506, rk2=4, rk3=4, r0=0, k0=0",
                "r1=0, r2=100, r3=100, r4=180, rk2=9, rk3=9",
                "r1=-180, r2=0, r3=0, r4=180, rk2=7, rk3=7",
            ),
        ):
            atoms = ("5,60", "5,30,60", "5,15,30,45")
            self.write("disang", "".join(f"&rst iat={a}, {b} /\n" for a, b in zip(atoms, wells, strict=True)))
            self.write_mdin(DISANG, **IMPLICIT | {"nmropt": 1})
            logs.append(self.energy_log())
        self.assertEqual(*logs)

    def test_a_tautp_card_replaces_the_keyword(self):
        bath = IMPLICIT | {"ntt": 1, "temp0": 600, "nstlim": 5}
        self.write_mdin(**bath | {"tautp": 0.02})
        expected = [row["EKtot"] for row in self.energy_log()]
        self.write_mdin("&wt type='TAUTP', value1=0.02 /\n&wt type='END' /\n", **bath | {"nmropt": 1})
        self.assertEqual([row["EKtot"] for row in self.energy_log()], expected)

    def test_bad_input(self):
        for keywords, message in (
            (TARGET | {"tgtrmsmask": "''"}, "has no atoms to steer"),
            (TARGET | {"tgtfitmask": "''"}, "has no atoms to fit"),
            (TARGET | {"tgtfitmask": "':WAT'"}, "tgtfitmask ':WAT' selects no atoms"),
            (TARGET | {"itgtmd": 2}, "not built yet"),
        ):
            self.write_mdin(**IMPLICIT | keywords)
            self.assert_refused(message)
        self.write_mdin(DISANG, **IMPLICIT | {"nmropt": 1})
        for record, message in (
            ("iat=1,2,3, rstwt=1,1", "rstwt weighs 2 to 4"),
            ("iat=1,2, r0=2, r2=3", "both give"),
        ):
            self.write("disang", f"&rst {record} /\n")
            self.assert_refused(message)


class Centred(Sampling):
    def test_the_mask_is_in_the_middle_and_the_run_is_unchanged(self):
        dynamics = LANGEVIN | MONTE_CARLO | {"nstlim": 4, "cut": 7}
        self.write_mdin(**dynamics)
        expected = self.energy_log()
        self.take_results()
        self.write_mdin(**dynamics | {"iwrap": 2, "iwrap_mask": "'@900'"})
        self.assert_goes_on_from_every_step(4)
        self.assertEqual(self.energy_log(), expected)
        restart = NetCDF(self.folder / "restrt")
        positions, box = restart.values("coordinates"), restart.values("cell_lengths")
        self.assertLess(math.dist(positions[3 * 899 : 3 * 900], [edge / 2 for edge in box]), 1e-6)
        self.assertGreater(min(positions[3 * 200 :]), -1.5)

    def test_later_stages_find_their_reference(self):
        """It may be from before the shift or, also as ASCII, from after it."""
        held = {"ntr": 1, "restraint_wt": 1, "restraintmask": "':1-3'", "cut": 7}
        for ntxo in (1, 2):
            self.write_mdin(iwrap=2, iwrap_mask="'@900'", ntxo=ntxo, cut=7)
            self.mdgpu("-O", "-r", f"shifted{ntxo}")
        self.write_mdin(**held)
        for start, reference in (("shifted2", "inpcrd"), ("shifted2", "shifted2"), ("restrt", "shifted1")):
            self.assertLess(self.energy_log("-c", start, "-ref", reference)[0]["RESTRAINT"], 1)

    def test_a_target_of_two_molecules_stays_whole_through_wrapping(self):
        def translate(numbers):
            numbers[: 3 * 3063 : 3] = [x + 20 for x in numbers[: 3 * 3063 : 3]]

        self.write("refc", self.read("inpcrd"))
        self.edit_start(translate)
        self.write_mdin(iwrap=1, nstlim=1, cut=7)
        self.mdgpu("-r", "wrapped")
        self.write_mdin(**TARGET | {"tgtfitmask": "':1-60'", "tgtrmsmask": "':1-60'", "cut": 7})
        self.assertLess(self.energy_log("-c", "wrapped")[0]["RMSD"], 0.1)


if __name__ == "__main__":
    unittest.main()
