"""Less usual inputs give the right numbers. Usage: inputs_test.py PROGRAM [unittest's arguments]

The energies are sander 26's, unless a formula is given.
"""

import csv
import gzip
import lzma
import math
import re
import unittest

from job import CONFORMANCE, Job, NetCDF, read_rst7

CARDS = "&wt type='DUMPFREQ', istep1=1 /\n&wt type='END' /\nDISANG=disang\nDUMPAVE=dump\n"
NOE = "&rst iat=-1,-1, igr1=2,3,4, igr2=60,61,90, r1=1, r2=1.5, r3=2, r4=99, rk2=2, rk3=2, ir6=1 /\n"


class Point(Job):
    """A small protein with no box, and the energies of its start."""

    flags = ()

    def setUp(self):
        super().setUp()
        self.load("gb-protein")

    def load(self, system):
        for name, suffix in (("prmtop", "parm7"), ("inpcrd", "rst7")):
            packed = CONFORMANCE / "systems" / f"{system}.{suffix}.xz"
            (self.folder / name).write_bytes(lzma.decompress(packed.read_bytes()))

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def energies(self, settings, cards=""):
        self.write("mdin", f"test\n&cntrl ntpr=1, {settings} /\n{cards}")
        (self.folder / "log.csv").unlink(missing_ok=True)
        self.mdgpu("-O", "--energy-log", "log.csv", *self.flags)
        first = next(csv.DictReader(self.read("log.csv").splitlines()))
        return {label: float(value) for label, value in first.items()}

    def assert_energies(self, found, expected):
        for label, value in expected.items():
            self.assertAlmostEqual(found[label], value, delta=2e-3, msg=label)

    def edit_section(self, name, edit):
        """Replaces the lines of values of a section of the topology."""
        pattern = rf"(%FLAG {name} *\n%FORMAT.*\n)([^%]*)"
        self.write("prmtop", re.sub(pattern, lambda found: found[1] + edit(found[2]), self.read("prmtop")))


class Restraints(Point):
    def restraint(self, record, settings="nmropt=1"):
        self.write("disang", record)
        return self.energies(f"igb=6, ntwf=1, {settings}", CARDS)["RESTRAINT"]

    def test_an_r6_mean_has_sanders_energy_and_its_gradient_as_force(self):
        self.assertEqual(self.restraint("# none in this stage\n"), 0)
        free = NetCDF(self.folder / "mdfrc").values("forces", 0)
        self.assertAlmostEqual(self.restraint(NOE), 46.3630, delta=1e-3)
        self.assertEqual(self.read("dump").split()[1], "6.815")
        held = NetCDF(self.folder / "mdfrc").values("forces", 0)

        # Along a direction that differs for every coordinate.
        title, header, _ = self.read("inpcrd").split("\n", 2)
        start = read_rst7(self.read("inpcrd"))[: len(free)]
        direction = [round(math.sin(at), 3) for at in range(len(start))]
        step, ends = 1e-3, []
        for sign in (-1, 1):
            fields = [f"{x + sign * step * d:12.7f}" for x, d in zip(start, direction, strict=True)]
            lines = ["".join(fields[at : at + 6]) for at in range(0, len(fields), 6)]
            self.write("inpcrd", "\n".join([title, header, *lines, ""]))
            ends.append(self.restraint(NOE))
        force = sum((a - b) * d for a, b, d in zip(held, free, direction, strict=True))
        self.assertGreater(abs(force), 1)
        self.assertAlmostEqual(force, (ends[0] - ends[1]) / (2 * step), delta=1e-3)

    def test_a_steered_well_is_harmonic_however_far_the_system_lags(self):
        for atoms, target, lag in (
            ("5,9", 150, 150 - 2.21101),
            ("5,9,30", 200, math.radians(200 - 94.95662)),
            ("5,9,30,60", 190, math.radians(190 - 25.56427)),
        ):
            with self.subTest(atoms):
                energy = self.restraint(f"&rst iat={atoms}, r2={target}, r2a=0, rk2=0.5 /\n", "jar=1")
                self.assertAlmostEqual(energy, 0.5 * lag**2, delta=1e-3)


class RestraintsOnEmulatedGpu(Restraints):
    visible_devices = "0"
    flags = ("--device", "gpu")


class Terms(Point):
    def test_a_single_point_takes_any_ntf(self):
        labels = ("BOND", "ANGLE", "DIHED", "1-4 NB", "1-4 EEL")
        for settings, values in {
            "igb=1, ntf=2": (52.1140, 174.3580, 259.1952, 68.7570, 872.2783),
            "igb=1, ntf=3": (0, 174.3580, 259.1952, 68.7570, 872.2783),
            "igb=1, ntf=4": (0, 76.3743, 259.1952, 68.7570, 872.2783),
            "igb=1, ntf=5": (0, 0, 259.1952, 68.7570, 872.2783),
            "igb=1, ntf=6": (0, 0, 176.6799, 45.4907, 1354.7393),
            "igb=1, ntf=7": (0, 0, 0, 0, 0),
            "igb=1, ntf=8": (0, 0, 0, 0, 0),
            "ntb=0, cut=99, ntf=6": (0, 0, 176.6799, 68.7570, 872.2783),
            "ntb=0, cut=99, ntf=8": (0, 0, 0, 68.7570, 872.2783),
        }.items():
            with self.subTest(settings):
                found = self.energies(f"nstlim=0, {settings}")
                self.assert_energies(found, dict(zip(labels, values, strict=True)) | {"VDWAALS": -100.1979})

    def test_charmms_own_terms_go_with_the_last_dihedrals(self):
        self.load("chamber")
        kept, dropped = (self.energies(f"imin=1, maxcyc=0, cut=6, ntf={ntf}") for ntf in (6, 7))
        for label in ("UB", "IMP", "CMAP"):
            self.assertNotEqual(kept[label], 0)
            self.assertEqual(dropped.get(label, 0), 0)

    def test_a_scale_of_0_leaves_out_that_term_of_a_pair(self):
        self.edit_section("SCEE_SCALE_FACTOR", lambda lines: lines.replace("1.2000", "0.0000"))
        self.assert_energies(self.energies("igb=1"), {"1-4 NB": 68.7570, "1-4 EEL": 0})

    def test_a_cap_must_be_switched_off(self):
        self.edit_section("POINTERS", lambda lines: re.sub(r"\A((?:.*\n){2}.{79})0", r"\g<1>1", lines))
        self.assert_energies(self.energies("igb=1, ivcap=2"), {"EGB": -487.0424})
        self.write("mdin", "test\n&cntrl igb=1 /\n")
        self.assert_refused("solvent cap.*ivcap = 2", "-O")

    def test_a_field_has_pmemds_label(self):
        energy = self.energies("igb=1, efx=0.5")["ELECTRIC_FIELD"]
        self.assertRegex(self.read("mdout"), rf"\n ELECTRIC_FIELD = +{energy:.4f}\n")


class Words(Point):
    def test_drawn_seeds_fill_their_range_and_repeat_the_run(self):
        drawn = {}
        for _ in range(3):
            temperature = self.energies("igb=6, tempi=300")["TEMP(K)"]
            drawn[int(re.search(r"random seed to (\d+)", self.read("mdout"))[1])] = temperature
        self.assertGreater(max(drawn), 999_999)  # This fails by chance once in 1e10 times.
        self.assertEqual(self.energies(f"igb=6, tempi=300, ig={max(drawn)}")["TEMP(K)"], drawn[max(drawn)])

    def test_a_step_in_femtoseconds_or_a_compressed_input_touches_nothing(self):
        self.write("mdcrd", "earlier work")
        self.write_mdin(igb=1, dt=2.0)
        self.assert_refused("dt = 2 .* in ps", "-O")
        self.assert_refused("dt = 2 .* in ps", "--check", "-i", "mdin")
        self.write_mdin(igb=1)
        (self.folder / "packed").write_bytes(gzip.compress(b"text"))
        for flag in ("-i", "-p", "-c"):
            self.assert_refused("packed: is compressed with gzip", "-O", flag, "packed")

    def test_check_prints_whole_sentences(self):
        self.write_mdin(igb=8, ntf=2, vlimit=20)
        text = self.mdgpu("--check", "-i", "mdin").stdout
        self.assertIn("bonds to hydrogen are constrained.\n", text)
        self.assertIn("an unstable run stops.\n", text)


if __name__ == "__main__":
    unittest.main()
