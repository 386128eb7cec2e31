"""One evaluation of the energy and forces. Usage: single_point_test.py PROGRAM [unittest's arguments]

The expected numbers are those that sander 26 writes to mden and mdfrc under nstlim=0.
"""

import math
import re
import unittest

from job import MPIRUN, NetCDF, energy_blocks, read_rst7
from resume_test import Resumable

POINT = {"ntc": 1, "ntf": 1, "ntwe": 5, "ntwf": 5, "ntwx": 5}
KINDS = ({"nstlim": 0}, {"imin": 1, "maxcyc": 1})
GRID = "&ewald nfft1=36, nfft2=36, nfft3=36 /\n"
STACKED_WATERS = ((-3, -6, 0.2), (-2, -5, 0.2), (-1, -4, 0.2))


class SinglePoint(Resumable):
    def move(self, *moves):
        """Puts each first atom beside its second, by so much along every axis."""
        lines = self.read("inpcrd").splitlines()
        atoms = int(lines[1].split()[0])
        xyz = read_rst7(self.read("inpcrd"))[: 3 * atoms]
        for atom, other, shift in moves:
            for axis in range(3):
                xyz[3 * atom + axis] = xyz[3 * other + axis] + shift
        rows = ["".join(f"{x:12.7f}" for x in xyz[at : at + 6]) for at in range(0, len(xyz), 6)]
        lines[2 : 2 + len(rows)] = rows
        (self.folder / "inpcrd").write_text("\n".join(lines) + "\n")

    def table(self):
        """The one record of mden, by its labels."""
        lines = self.read("mden").splitlines()
        self.assertEqual(len(lines), 20)
        labels, values = (
            [word for line in half for word in line.split()[1:]] for half in (lines[:10], lines[10:])
        )
        return dict(zip(labels, map(float, values), strict=True))

    def assert_as_sander(self, system, moves, expected, force, kinds=KINDS, **keywords):
        """`force` is along x, on the first atom that is moved."""
        for kind in kinds:
            self.prepare(system, "" if "igb" in keywords else GRID, **POINT | kind | keywords)
            self.move(*moves)
            self.mdgpu("-O")
            found = self.table()
            for label, value in expected.items():
                self.assertAlmostEqual(found[label], value, delta=0.02 + 2e-6 * abs(value), msg=label)
            forces = NetCDF(self.folder / "mdfrc").values("forces")
            self.assertAlmostEqual(forces[3 * moves[0][0]] / force, 1, delta=1e-5)
            (block,) = energy_blocks(self.folder / "mdout").values()
            self.assertAlmostEqual(block["VDWAALS"], found["E_vdw"], delta=1e-4 + 1e-9 * abs(found["E_vdw"]))
            self.assertNotIn("capped", self.read("mdout"))

    def assert_clash_in_a_box(self, kinds=KINDS):
        expected = {"E_pot": 2.107717444e11, "E_vdw": 2.107717561e11, "E_el": -11925.4446}
        self.assert_as_sander("peptide-hmr", STACKED_WATERS, expected, 4.215438574e12, kinds)

    def assert_clash_without_a_box(self, kinds=KINDS):
        expected = {"E_pot": 2.273199521e10, "E_vdw": 2.273189830e10, "E_el": -631.6047}
        self.assert_as_sander(
            "gb-protein", [(200, 20, 0.2)], expected, 4.546371584e11, kinds, igb=5, intdiel=2
        )


class Records(SinglePoint):
    def test_each_output_gets_one_record(self):
        for kind in (*KINDS, {"imin": 1, "maxcyc": 0}):
            self.prepare("gb-protein", **POINT | kind | {"igb": 1})
            self.mdgpu("-O")
            self.assertAlmostEqual(self.table()["E_pot"], -425.4499, delta=1e-3)
            for name, variable, expected in (
                ("mdfrc", "forces", (22.478, -1.507, 30.477)),
                ("mdcrd", "coordinates", (3.610, 1.372, 0.933)),
            ):
                file = NetCDF(self.folder / name)
                self.assertEqual(file.frames, 1)
                self.assertLess(math.dist(file.values(variable)[:3], expected), 2e-3)

    def test_so_do_the_velocities_and_the_restraints(self):
        cards = "&wt type='DUMPFREQ', istep1=5 /\n&wt type='END' /\nDISANG=well\nDUMPAVE=dump\n"
        self.prepare("peptide", cards, nstlim=0, ntwv=5, nmropt=1)
        (self.folder / "well").write_text("&rst iat=9,60, r1=0, r2=1, r3=1, r4=99, rk2=1, rk3=1 /\n")
        self.mdgpu()
        self.assertEqual(self.read("dump").split(), ["0", "8.502"])
        self.assertEqual(NetCDF(self.folder / "mdvel").frames, 1)


class Clashes(SinglePoint):
    def test_in_a_box(self):
        self.assert_clash_in_a_box()

    def test_without_a_box(self):
        self.assert_clash_without_a_box()

    def test_the_pressure(self):
        expected = {"Pressure": 1.345691909e12, "VIRIAL_tot": -1.264631610e12}
        self.assert_as_sander("peptide-hmr", STACKED_WATERS, expected, 4.215438574e12, KINDS[:1], ntp=1)

    def test_the_ends_of_a_dihedral(self):
        expected = {"E_14vdw": 6.150733554e13, "E_14el": 895.8627, "E_vdw": -98.7716}
        self.assert_as_sander("gb-protein", [(0, 7, 0.1)], expected, 2.460293364e15, igb=8, gbsa=1)

    def test_opposite_charges_meet_no_wall(self):
        expected = {"E_vdw": 1918.9339, "E_el": -12867.6799}
        self.assert_as_sander("peptide-hmr", [(-2, -6, 0.15)], expected, -3409.9619)

    def test_water_with_extra_points(self):
        moves = [(atom, atom - 4, 0.2) for atom in range(-4, 0)]
        expected = {"E_vdw": 2.897241396e11, "E_el": -13069.9769}
        self.assert_as_sander("opc-octahedron", moves, expected, 5.794487599e12, KINDS[:1])

    def test_the_largest_force_of_a_minimisation(self):
        self.assert_clash_without_a_box(KINDS[1:])
        self.assertEqual(re.search(r"GMAX.*\n.*", self.read("mdout"))[0].split()[6], "4.5464E+11")

    def test_atoms_that_coincide(self):
        self.prepare("gb-protein", **POINT | {"nstlim": 0, "igb": 1})
        self.move((200, 20, 0))
        self.assertRegex(self.mdgpu().stderr, r"atom 21 .* and atom 201 .* are 0 Å apart")
        self.assertEqual(self.table()["E_pot"], math.inf)


class OnEmulatedGpu(SinglePoint):
    visible_devices = "0"

    def test_clashes(self):
        self.assert_clash_in_a_box(KINDS[:1])
        self.assert_clash_without_a_box(KINDS[1:])


class OnRanks(SinglePoint):
    def command(self, *flags):
        return [*MPIRUN, "-np", "2", *super().command(*flags)]

    def test_clashes(self):
        self.assert_clash_in_a_box(KINDS[1:])
        self.assert_clash_without_a_box(KINDS[:1])


if __name__ == "__main__":
    unittest.main()
