"""Periodic images never change a restraint. Usage: images_test.py PROGRAM [unittest's arguments]"""

import math
import unittest

from job import ATOMS, Job, NetCDF, energy_blocks, format_rst7, read_rst7

TETHERED = {"ntr": 1, "restraint_wt": 1, "restraintmask": "':1-4 & !@H='"}
AFRESH = {"irest": 0, "ntx": 1, "tempi": 300, "ig": 1}
TIED = 20, ATOMS - 3  # an atom of the peptide, and a water's oxygen


def split_across_the_cell(numbers):
    """Puts an atom of the peptide at the cell's corner, and wraps each atom by itself."""
    corner = numbers[60:63]
    for k in range(3 * ATOMS):
        numbers[k] = (numbers[k] - corner[k % 3]) % numbers[-6 + k % 3]


def move_the_tied_atoms_into_different_cells(numbers):
    first, second = (numbers[3 * atom : 3 * atom + 3] for atom in TIED)
    for k in range(3 * ATOMS):
        numbers[k] -= (first[k % 3] + second[k % 3]) / 2


class Images(Job):
    def first_restraint_energy(self, *flags):
        self.mdgpu("-O", *flags)
        return next(iter(energy_blocks(self.folder / "mdout").values()))["RESTRAINT"]

    def tied_distance(self, name):
        x = (
            read_rst7(self.read(name))
            if name != "mdcrd"
            else NetCDF(self.folder / name).values("coordinates")
        )
        return math.dist(*(x[3 * atom : 3 * atom + 3] for atom in TIED))

    def write_tied_mdin(self, **changes):
        """The restraint's energy is then the square of the distance."""
        record = f"&rst iat={TIED[0] + 1},{TIED[1] + 1}, r1=0, r2=0, r3=0, r4=999, rk2=1, rk3=1 /\n"
        (self.folder / "disang").write_text(record)
        self.write_mdin(nmropt=1, **changes)
        (self.folder / "mdin").write_text(self.read("mdin") + "&wt type='END' /\nDISANG=disang\n")

    def test_a_split_reference_is_joined(self):
        self.write_mdin(**TETHERED)
        self.mdgpu("-ref", "inpcrd", "-r", "whole")
        expected = self.first_restraint_energy("-ref", "inpcrd", "-c", "whole")
        self.assertGreater(expected, 0.001)
        self.edit_start(split_across_the_cell)
        self.assertEqual(self.first_restraint_energy("-ref", "inpcrd", "-r", "joined"), 0)
        self.assertAlmostEqual(
            self.first_restraint_energy("-ref", "inpcrd", "-c", "joined"), expected, delta=0.001
        )

    def test_a_reference_may_be_from_before_or_after_the_wrapping(self):
        numbers = read_rst7(self.read("inpcrd"))
        numbers[0 : 3 * ATOMS : 3] = [x + 2 * numbers[-6] for x in numbers[0 : 3 * ATOMS : 3]]
        (self.folder / "inpcrd").write_text(format_rst7(numbers))
        self.write_mdin(iwrap=1)
        self.mdgpu("-r", "wrapped")
        for stage in ({}, AFRESH, {"iwrap": 1}):
            self.write_mdin(**TETHERED, **stage)
            for reference, most in (("inpcrd", 0.5), ("wrapped", 0)):
                self.assertLessEqual(self.first_restraint_energy("-c", "wrapped", "-ref", reference), most)
                self.assertNotIn("whole cells from their references", self.read("mdout"))

    def test_molecules_that_a_restraint_ties_are_wrapped_together(self):
        self.edit_start(move_the_tied_atoms_into_different_cells)
        apart = self.tied_distance("inpcrd")
        self.write_mdin(iwrap=1, ntxo=1)
        self.mdgpu()
        self.assertGreater(abs(self.tied_distance("restrt") - apart), 3)
        self.write_tied_mdin(iwrap=1, ntxo=1)
        self.mdgpu("-O")
        for name in ("restrt", "mdcrd"):
            self.assertAlmostEqual(self.tied_distance(name), apart, delta=0.2)

    def test_a_restart_is_unwrapped_whatever_the_next_stage_is(self):
        self.edit_start(move_the_tied_atoms_into_different_cells)
        apart = self.tied_distance("inpcrd")
        self.write_mdin(iwrap=1)
        self.mdgpu("-r", "wrapped")
        for stage in ({}, {"iwrap": 1}, AFRESH, AFRESH | {"imin": 1, "maxcyc": 1, "ntwx": 0}):
            with self.subTest(stage):
                self.write_tied_mdin(**stage)
                self.assertAlmostEqual(
                    math.sqrt(self.first_restraint_energy("-c", "wrapped")), apart, delta=0.2
                )


if __name__ == "__main__":
    unittest.main()
