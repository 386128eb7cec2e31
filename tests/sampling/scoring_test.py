"""The scoring of a trajectory's frames, imin=5. Usage: scoring_test.py PROGRAM"""

import re
import unittest

from support import IMPLICIT, MONTE_CARLO, ONE_STEP, Sampling

SCORE = {"imin": 5, "maxcyc": 1, "ntwx": 0}


class Scoring(Sampling):
    def record(self, **keywords):
        """Returns the energy of each frame, which the next step prints."""
        self.write_mdin(**{"nstlim": 5, "ig": 1} | keywords)
        log = self.energy_log("-x", "inptraj")
        self.write_mdin(**SCORE | {key: keywords[key] for key in keywords.keys() & IMPLICIT.keys()})
        return [row["EPtot"] for row in log[1:]]

    def results(self):
        return {name: found for name, found in super().results().items() if name != "inptraj"}

    def test_frames_have_the_energies_of_their_steps(self):
        for system, keywords, allowed in (
            ("peptide-hmr", {"ntp": 1, "taup": 0.05, "iwrap": 1}, 0.02),
            ("opc-octahedron", MONTE_CARLO | {"mcbarint": 100, "ioutfm": 0}, 2),
            ("titratable", IMPLICIT, 0.002),
        ):
            self.load(system)
            expected = self.record(**keywords)
            found = [row["ENERGY"] for row in self.energy_log()]
            self.assertEqual(len(found), 5)
            self.assertEqual(len(re.findall(r"(?m)^ BOND", self.read("mdout"))), 5)
            for a, b in zip(found[:-1], expected, strict=True):
                self.assertAlmostEqual(a, b, delta=allowed)

    def test_each_frame_is_minimised_and_written_through_a_resumed_run(self):
        self.load("titratable")
        expected = self.record(**IMPLICIT)
        self.take_results()
        self.write_mdin(**IMPLICIT | SCORE | {"maxcyc": 20, "ntwx": 1})
        self.mdgpu()
        unbroken = self.take_results()
        for _ in range(4):
            self.mdgpu("--resume", *ONE_STEP, status=75)
        self.mdgpu("--resume")
        self.assert_results(unbroken)
        minimised = [row["ENERGY"] for row in self.energy_log()]
        self.assertLess(max(minimised), min(expected) - 20)
        self.write_mdin(**IMPLICIT | SCORE)
        for row, energy in zip(self.energy_log("-y", "mdcrd"), minimised, strict=True):
            self.assertAlmostEqual(row["ENERGY"], energy, delta=0.002)

    def test_ascii_as_an_editor_leaves_it(self):
        self.load("titratable")
        self.record(**IMPLICIT | {"ioutfm": 0})
        expected = self.energy_log()
        (self.folder / "inptraj").write_bytes(self.read("inptraj").replace("\n", " \r\n").encode() + b"\r\n")
        self.assertEqual(self.energy_log(), expected)

    def test_bad_frames(self):
        for ioutfm, cut, other in (
            (0, "not a number of 8 columns|does not hold", "does not hold the topology's"),
            (1, "truncated", "holds 3063 atoms, but the topology has 119"),
        ):
            self.load("peptide-hmr")
            self.record(ioutfm=ioutfm)
            frames = (self.folder / "inptraj").read_bytes()
            (self.folder / "short").write_bytes(frames[:-1003])
            self.assert_refused(f"short.*({cut})", "-O", "-y", "short")
            self.assert_refused("-y and -o name the same file", "-O", "-o", "inptraj")
            self.prepare("titratable", **SCORE | IMPLICIT)
            self.assert_refused(other, "-O")
        self.assert_refused("absent", "-O", "-y", "absent")


if __name__ == "__main__":
    unittest.main()
