"""Runs that a release stopped half-way go on. Usage: stored_test.py PROGRAM [unittest's arguments]

Each folder of stopped-runs-format-2.tar.xz is a job that mdgpu 1.0.0 (655526b) stopped after step 5, with all
its outputs. The file `flags` has its command line.
"""

import re
import shutil
import unittest

from job import ROOT, Job, NetCDF

NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?")  # mden writes -.13E+02.


class StoredRun(Job):
    def unpack(self, name):
        """Makes the stopped job the current folder, and returns its flags."""
        shutil.unpack_archive(ROOT / "tests/engine/stopped-runs-format-2.tar.xz", self.folder)
        self.folder /= name
        return self.read("flags").split()

    def contents(self, name):
        """The text of an output with its numbers taken out, and the numbers."""
        if (self.folder / name).read_bytes().startswith(b"CDF"):
            file = NetCDF(self.folder / name)
            kept = [each for each in ("time", "coordinates", "velocities", "forces", "temp0") if each in file]
            return kept, [value for each in kept for value in file.values(each)]
        text = "\n".join(self.printed_results(name)) if name.startswith("mdout") else self.read(name)
        text = text.replace("EFIELD", "ELECTRIC_FIELD")  # The label of 1.0.0.
        return NUMBER.sub(" ", text).split(), list(map(float, NUMBER.findall(text)))


class Format2(StoredRun):
    def assert_goes_on(self, name, *outputs):
        flags = self.unpack(name)
        self.assertIn("resuming after step 5", self.mdgpu(*flags, "--resume").stderr)
        resumed = [self.contents(each) for each in outputs]
        self.mdgpu(*flags, "-O", "--fresh")
        for output, (words, numbers) in zip(outputs, resumed, strict=True):
            unbroken_words, unbroken_numbers = self.contents(output)
            self.assertEqual(words, unbroken_words, output)
            self.assertTrue(numbers, output)
            # The first five steps may have been taken on another processor, which rounds differently.
            for found, expected in zip(numbers, unbroken_numbers, strict=True):
                self.assertAlmostEqual(found, expected, msg=output, delta=0.011)

    def test_a_single_run_with_every_output(self):
        self.assert_goes_on("single", "mdout", "restrt", "mdcrd", "mdvel", "mdfrc", "mden", "log.csv")

    def test_a_steered_run_keeps_its_work(self):
        self.assert_goes_on("steered", "mdout", "restrt", "mdcrd", "dumpave")

    def test_a_minimisation_keeps_its_history(self):
        self.assert_goes_on("minimisation", "mdout", "restrt")

    def test_an_exchange_run_keeps_its_ladder(self):
        own = [f"{name}.00{replica}" for name in ("mdout", "restrt", "mdcrd") for replica in range(4)]
        self.assert_goes_on("exchange", "rem.log", *own)


if __name__ == "__main__":
    unittest.main()
