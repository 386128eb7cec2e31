"""The same bits on several ranks. Usage: ranks_test.py PROGRAM [unittest's arguments]"""

import unittest

from support import (
    HILLS,
    IMPLICIT,
    IN_WATER,
    LANGEVIN,
    MONTE_CARLO,
    MPIRUN,
    TARGET,
    Sampling,
    needs_plumed,
)


class OnRanks(Sampling):
    ranks, most, device = 1, 3, ("--device", "cpu")

    def command(self, *flags):
        return [*MPIRUN, "-np", str(self.ranks), *super().command(*self.device, *flags)]

    def results(self):
        return {name: found for name, found in super().results().items() if name != "gamd-restart.dat"}

    def assert_same_bits(self, *flags):
        self.ranks = 1
        self.mdgpu(*flags)
        expected, self.ranks = self.take_results(), self.most
        self.mdgpu(*flags)
        self.assert_results(expected)

    def test_gamd_with_a_target(self):
        """The solute spans several domains, and volume moves are rejected while its dihedrals are boosted."""
        self.prepare("hexamer", **TARGET | {"nstlim": 0})
        start = self.energy_log()[0]
        self.take_results()
        u, d = start["EPtot"], start["DIHED"]
        self.write("gamd-restart.dat", f"{u + 400} {u - 300} {u} 50\n{d + 20} {d - 9} {d} 2\n")
        cntrl = {"igamd": 3, "irest_gamd": 1, "nstlim": 3, "cut": 6, "mcbarint": 1, "ntave": 3, "ntpr": 3}
        self.write_mdin(**TARGET | LANGEVIN | MONTE_CARLO | cntrl)
        self.assert_same_bits()
        self.assertNotIn("(100.00%)", self.read("mdout"))

    def test_a_dihedral_boost_through_migrations(self):
        cntrl = {"iamd": 2, "ethreshd": 100, "alphad": 10, "nstlim": 120, "cut": 6, "ntpr": 60}
        self.prepare("hexamer", **LANGEVIN | cntrl)
        self.assert_same_bits("--timeout", "20")

    def test_constant_ph_in_water(self):
        self.prepare(
            "titratable-water", **IN_WATER | LANGEVIN | {"nstlim": 2, "solvph": 2, "cut": 6, "ntrelax": 2}
        )
        self.assert_same_bits()
        self.assertNotEqual(self.states(), self.states("cpin"))

    def test_constant_ph_in_implicit_solvent(self):
        self.prepare(
            "titratable", **IMPLICIT | LANGEVIN | {"nstlim": 6, "icnstph": 1, "ntcnstph": 1, "solvph": 14}
        )
        self.assert_same_bits()

    @needs_plumed
    def test_plumed(self):
        self.prepare(
            "hexamer", **LANGEVIN | MONTE_CARLO | {"nstlim": 4, "cut": 6, "plumed": 1, "mcbarint": 3}
        )
        self.write("plumed.dat", HILLS)
        self.assert_same_bits()

    def test_scoring(self):
        self.mdgpu("-x", "frames")
        frames = (self.folder / "frames").read_bytes()
        self.take_results()
        (self.folder / "refc").write_bytes(frames)
        self.write_mdin(imin=5, maxcyc=3, ntwx=1)
        self.assert_same_bits("-y", "refc")


class OnEmulatedGpus(OnRanks):
    visible_devices, most, device = "0", 2, ("--device", "0", "--halo", "peer")
    test_scoring = test_a_dihedral_boost_through_migrations = None


if __name__ == "__main__":
    unittest.main()
