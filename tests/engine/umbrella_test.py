"""The umbrellas of infe=1 and &pmd. Usage: umbrella_test.py PROGRAM [unittest's arguments]

The expected numbers and text are those of sander 26.
"""

import unittest

from job import MPIRUN, ONE_STEP, NetCDF, energy_blocks
from resume_test import BAROSTAT, LANGEVIN, Resumable

PMD = " &pmd \n output_file = 'cmass.txt'\n output_freq = 02\n cv_file = 'cv.in'\n /\n"
EWALD = "&ewald nfft1=48, nfft2=48, nfft3=48, netfrc=0 /\n"
NMR = "&wt type='REST', value1=0.5, value2=0.5 /\n&wt type='DUMPFREQ', istep1=1 /\n&wt type='END' /\n"
NMR += "DISANG=disang\nDUMPAVE=dumpave\n"
HELD = {"nmropt": 1, "ntr": 1, "restraint_wt": 5, "restraintmask": "'@CA'"}
# The first record is laid out as BAT.py writes it. Between them, the records lie in each part of the well.
# The TORSION is a turn from its anchor, and the last two are across a face of the cell, and near one.
COLVARS = """cv_file
&colvar
 cv_type = 'COM_DISTANCE'
 cv_ni = 7, cv_i = 2,0,5,7,9,11,15,
 anchor_position =     0.0000,     0.0000,     0.0000,   999.0000
 anchor_strength =    10.0000,    10.0000,
/
&colvar cv_type='DISTANCE', cv_ni=2, cv_i=2,19, anchor_position=8,9,10,11, anchor_strength=3,5 /
&colvar cv_type='ANGLE', cv_ni=3, cv_i=2,9,19, anchor_position=0,1,1.2,3.1, anchor_strength=3,5 /
&colvar cv_type='TORSION', cv_ni=4, cv_i=5,7,9,15, anchor_position=-10,2.5,2.5,10, anchor_strength=3,5 /
&colvar cv_type='COM_ANGLE', cv_ni=8, cv_i=2,5,0,9,11,0,17,19
  anchor_position=0,1,1.2,1.5, anchor_strength=3,5 /
&colvar cv_type='COM_TORSION', cv_ni=12, cv_i=2,5,0,7,8,0,9,11,0,17,19,0
  anchor_position=-3,-1,1.2,1.5, anchor_strength=3,5 /
&colvar cv_type='DISTANCE', cv_ni=2, cv_i=3061,301, anchor_position=0,15,15,99, anchor_strength=2,2 /
&colvar cv_type='DISTANCE', cv_ni=2, cv_i=3061,601, anchor_position=0,15,15,99, anchor_strength=2,2 /
"""
FORCES_ALONG_X = {
    2: -33.0391,
    5: 75.8708,
    7: -27.5188,
    8: 9.1042,
    9: -29.7123,
    15: 4.9746,
    17: -0.8101,
    19: -0.3808,
    301: 28.4053,
    601: 22.6805,
}
LOGGED = (
    (1.3, 3.144789, 6.233930, 2.428746, -2.671924, 2.219263, 1.247499, 16.378154, 19.750045),
    (1.304, 3.163368, 6.291816, 2.437917, -2.660266, 2.222363, 1.237100, 16.385910, 19.752944),
)
ONE = "&colvar cv_type='DISTANCE', cv_ni=2, cv_i=2,19, anchor_position=0,0,0,99, anchor_strength=2,2 /\n"
LOG_OF_ONE = """\
# = NFE%PMD ==================================================================
#   << anchor(1) : position = 0.000000, 0.000000, 0.000000, 99.000000
#                  strength = 2.000000, 2.000000 >>
# -----------------------------------------------------------------------------
# MD time (ps), CV(1:1)
# =============================================================================
      0.0000       6.23393032
"""
ENERGIES_OF_ONE = """\
 NMR restraints: Bond =    4.109   Angle =     0.000   Torsion =     0.000
===============================================================================
 NFE restraints:    SMD  :    0.000    PMD  :    38.862    ABMD :     0.000
                    BBMD :    0.000    STSM :     0.000
===============================================================================
"""


class Umbrellas(Resumable):
    def set_up(self, colvars=COLVARS, cards=PMD, **keywords):
        self.prepare(cards=cards, infe=1, **keywords)
        (self.folder / "cv.in").write_text(colvars)
        (self.folder / "disang").write_text("&rst iat=2,9, r1=0, r2=1, r3=1, r4=99, rk2=1, rk3=1 /\n")

    def first(self, label):
        return energy_blocks(self.folder / "mdout")[1][label]


class OnAnyDevice(Umbrellas):
    def test_energy_forces_and_log(self):
        self.set_up(cards=PMD + EWALD, nstlim=3, ntwf=1, tol=1e-9)
        self.mdgpu()
        self.assertAlmostEqual(self.first("RESTRAINT"), 88.8803, delta=2e-4)
        self.assertNotIn("NMR restraints", self.read("mdout"))
        forces = NetCDF(self.folder / "mdfrc").values("forces")
        for atom, force in FORCES_ALONG_X.items():
            self.assertAlmostEqual(forces[3 * (atom - 1)], force, delta=3e-3, msg=atom)
        lines = [line.split() for line in self.read("cmass.txt").splitlines() if line[0] != "#"]
        for line, expected in zip(lines, LOGGED, strict=True):
            for word, value in zip(line, expected, strict=True):
                self.assertAlmostEqual(float(word), value, delta=1e-5)


class OnEmulatedGpu(OnAnyDevice):
    visible_devices = "0"

    def command(self, *flags):
        return super().command("--device", "gpu", *flags)


class OnRanks(OnAnyDevice):
    def command(self, *flags):
        return [*MPIRUN, "-np", "2", *super().command(*flags)]


class Protocols(Umbrellas):
    def test_beside_other_restraints(self):
        self.set_up(ONE, PMD + NMR, irest=0, ntx=1, **HELD)
        self.mdgpu()
        self.assertAlmostEqual(self.first("RESTRAINT"), 42.9713, delta=2e-4)
        self.assertIn(ENERGIES_OF_ONE, self.read("mdout"))
        self.assertEqual(self.read("mdout").count("NFE restraints"), 3)  # not among the averages
        self.assertEqual(self.read("cmass.txt")[:-3], LOG_OF_ONE[:-3])
        self.assertEqual(self.read("dumpave").splitlines()[0].split(), ["0", "3.867"])

    def test_only_distance_takes_images(self):
        for changed, energy in (
            ("'DISTANCE', cv_i=3061,301", 268.2439),
            ("'DISTANCE', cv_i=3061,301, cv_nr=1, cv_r=0", 1322.6673),
            ("'DISTANCE', cv_i=2,19, cv_nr=1, cv_r=10", 3.7456),
            ("'com_distance', cv_i=3061,0,301,0", 1322.6673),
        ):
            self.set_up(ONE.replace("'DISTANCE', cv_ni=2, cv_i=2,19", changed), nstlim=1)
            self.mdgpu("-O")
            self.assertAlmostEqual(self.first("RESTRAINT"), energy, delta=2e-4)

    def test_a_minimisation_ignores_them(self):
        self.set_up(imin=1, maxcyc=2)
        self.assertIn("a minimisation ignores the umbrellas", self.mdgpu().stderr)
        self.assertEqual(self.first("RESTRAINT"), 0)
        self.assertNotIn("cmass.txt", self.outputs())

    def test_volume_moves_feel_them(self):
        # Two far waters rest on the floor of a stiff well, which any change of volume would lift them from.
        well = "cv_type='COM_DISTANCE', cv_i=3061,0,301, anchor_position=0,36.3685,36.3685,99"
        accepted = []
        for strength in (0, 1e8):
            colvar = f"&colvar {well}, anchor_strength=2*{strength} /\n"
            self.set_up(colvar, nstlim=8, dt=1e-6, ig=11, ntp=1, barostat=2, mcbarint=1, ntt=3, gamma_ln=1)
            self.mdgpu("-O")
            accepted.append(len({block["VOLUME"] for block in energy_blocks(self.folder / "mdout").values()}))
        self.assertGreater(accepted[0], 2)
        self.assertEqual(accepted[1], 1)

    def test_resuming(self):
        def before():
            self.set_up(cards=PMD + NMR, nstlim=4, iwrap=1, **HELD | LANGEVIN | BAROSTAT)

        self.assert_goes_on_from_every_step(4, before=before)
        self.mdgpu("-O", "--fresh", *ONE_STEP, status=75)
        self.edit("cv.in", "8,9,10,11", "8,9,10,12")
        self.assert_refused("(?s:.*)the umbrellas of &pmd.* changed", "--resume")

    def test_bad_input(self):
        for old, new, message in (
            ("'DISTANCE'", "'R_OF_GYRATION'", "cv_type = 'R_OF_GYRATION' is not built; use one of DISTANCE,"),
            ("'DISTANCE'", "'COM_DISTANCE'", "COM_DISTANCE needs 2 groups, but cv_i lists 1; end each"),
            ("2,19", "2,19,20", "cv_ni is 2, but cv_i lists 3 numbers"),
            ("2,19", "2,3064", "cv_i holds 3064 where an atom is due; use 1 to 3063"),
            ("2,19", "2,2", "cv_i names the same atom or group twice"),
            ("0,0,0,99", "5", "anchor_position is 5; give four values"),
            ("0,0,0,99", "0,8,5,99", "anchor_position is 0, 8, 5, 99; give four values in rising order"),
            ("=2,2", "=-2,2", "anchor_strength is -2, 2; give two values of 0 or more"),
            ("strength", "strenght", "anchor_strenght is not a keyword of &colvar; .*anchor_strength"),
            ("&colvar", "& colvar", ".* would not be read, as it does not open a namelist"),
        ):
            self.set_up(ONE + ONE.replace(old, new))
            self.assert_refused(f"cv.in:2: {message}")
        self.set_up("cv_file\n")
        self.assert_refused("cv.in: holds no &colvar record")
        for cards, message in (
            *((f"&{name} /\n", f"mdin:13: &{name} is not built") for name in ("smd", "abmd", "bbmd", "stsm")),
            (PMD + ONE, "mdin:18: this &colvar would not be read"),
            ("&pmd cv_file=./cv.in /\n", "mdin:13: "),
            ("&pmd cv_file='cv.in', output_file='cv.in' /\n", "cv_file and output_file name the same file"),
            ("&pmd /\n", "nfe-pmd-cv"),
        ):
            self.set_up(cards=cards)
            self.assert_refused(message, "-O")


if __name__ == "__main__":
    unittest.main()
