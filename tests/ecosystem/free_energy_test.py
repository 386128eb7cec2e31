"""mdgpu-free-energy on harmonic wells, whose ΔG is known. Usage: free_energy_test.py SCRIPT"""

import contextlib
import gzip
import importlib.util
import io
import os
import re
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

if not importlib.util.find_spec("alchemlyb"):
    print("Skipped: the tests that need alchemlyb. scripts/ecosystem installs it.")
    sys.exit(77)

os.environ["OMP_NUM_THREADS"] = "1"
import numpy as np

SCRIPT = Path(sys.argv.pop(1)).resolve()
MAIN = runpy.run_path(str(SCRIPT))["main"]
KT = 0.0019872043 * 300
LADDER = (0, 0.25, 0.5, 0.75, 1)
RULE = f" {'-' * 78}\n\n"
# U = (1 + s) (x - shift s)² / 2 - 4 s, where s is λ or its smoothstep.
EXACT = KT / 2 * np.log(2) - 4


def block(step, time, slope, heading=""):
    text = f"{heading}\n NSTEP ={step:9}   TIME(PS) ={time:12.3f}  TEMP(K) =   300.00  PRESS =     0.0\n"
    text += " Etot   =     -3606.8547  EKtot   =       924.1290  EPtot      =     -4530.9836\n"
    text += f" DV/DL  ={slope:15.4f}\n{RULE}"
    return f"\n| TI region  1\n\n{text}\n| TI region  2\n\n{text}"


def summary(step, time):
    headings = ("A V E R A G E S   O V E R 9 S T E P S", "R M S  F L U C T U A T I O N S", "DV/DL, AVERAGES")
    return "".join(block(step, time, 777, f"      {heading}\n\n") for heading in headings)


def positions(lam, count, seed=0, false_start=0):
    """In standard deviations, with a statistical inefficiency of 4."""
    values = np.random.default_rng([seed, round(lam * 1e4)]).normal(size=count)
    for k in range(1, count):
        values[k] = 0.6 * values[k - 1] + 0.8 * values[k]
    return values + false_start * np.exp(-np.arange(count) / 15)


def mdout(lam, draws, states=LADDER, begin=0, shift=1.5, smooth=False, temp0=300, atoms=99, extras=False):
    def schedule(at):
        return (at**3 * (10 - 15 * at + 6 * at**2), 30 * at**2 * (1 - at) ** 2) if smooth else (at, 1)

    def energy(x, s):
        return (1 + s) * (x - shift * s) ** 2 / 2 - 4 * s - 4500

    text = f"""\n\n\n\n\n\n Here is the input file:\n\n&cntrl clambda=0.123, temp0=10 /\n
   1.  RESOURCE   USE: \n\n NATOM  = {atoms:7} NTYPES =       4\n
   2.  CONTROL  DATA  FOR  THE  RUN\n\nGeneral flags:\n     imin    =       0\n
Nature and format of output:\n     ntpr    =     500\n
Molecular dynamics:\n     nstlim  = {500 * len(draws)}\n     dt      =   0.00200\n
Langevin dynamics temperature regulation:\n     temp0   = {temp0:9.5f}\n
Free energy options:\n     icfe    =       1, ifsc    =       1\n     clambda = {lam:7.4f}\n\n"""
    if states:
        text += f"""FEP MBAR options:\n     ifmbar  =       1,  bar_intervall =        7
     mbar_states = {len(states):7}\n\n    MBAR - lambda values considered:
{len(states):8} total: {"".join(f"{state:7.4f}" for state in states)}
    Extra energies will be computed\n"""
    text += f"\n   3.  ATOMIC COORDINATES\n\n begin time read from input coords ={begin:10.3f} ps\n"
    text += "\n   4.  RESULTS\n\n" + (block(0, begin, 555) if extras else "")
    s, rate = schedule(lam)
    for k, draw in enumerate(draws, 1):
        offset = draw * np.sqrt(KT / (1 + s))
        if states:
            energies = [energy(shift * s + offset, schedule(state)[0]) for state in states]
            lines = [f"Energy at {at:6.4f} = {u:18.8f}\n" for at, u in zip(states, energies, strict=True)]
            text += f"\nMBAR Energy analysis:\n{''.join(lines)}{RULE}"
        text += block(500 * k, begin + k, rate * (offset**2 / 2 - (1 + s) * shift * offset - 4))
        if extras and k % 7 == 0:
            text += summary(500 * k + 100, begin + k + 0.2)
    if extras:
        text += (
            "\nSummary of dvdl values over        2 steps:\n   333.0000\n   333.0000\nEnd of dvdl summary\n"
        )
    return text + summary(500 * len(draws), begin + len(draws)) + "\n   5.  TIMINGS\n"


def leg(lams=LADDER, count=300, seed=0, false_start=0, **options):
    options = {"states": lams} | options
    return {f"{lam:.4f}.out": mdout(lam, positions(lam, count, seed, false_start), **options) for lam in lams}


class FreeEnergy(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(scratch.name)

    def write(self, files):
        for name, text in files.items():
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(files)

    def analyse(self, files, *arguments, error=None, draws=False):
        """In this process, and as a rule without the picture, since the imports and drawing take seconds."""
        argv, printed = ["mdgpu-free-energy", *self.write(files), *arguments], io.StringIO()
        stubs = {} if draws else {"draw": mock.Mock(), "converge": mock.Mock()}
        with (
            mock.patch("sys.argv", argv),
            mock.patch.dict(MAIN.__globals__, stubs),
            contextlib.redirect_stdout(printed),
            self.assertRaisesRegex(SystemExit, error) if error else contextlib.nullcontext(),
        ):
            MAIN()
        return printed.getvalue()

    def assert_right(self, printed, methods=("MBAR ", "TI   ")):
        for method, line in zip(methods, printed.splitlines(), strict=False):
            found = re.fullmatch(method + r" ΔG = (-?\d+\.\d\d) ± (\d+\.\d\d) kcal/mol", line)
            self.assertTrue(found, printed)
            self.assertLess(abs(float(found[1]) - EXACT), 3 * float(found[2]), printed)
            self.assertLess(float(found[2]), 0.2, printed)

    def table(self, printed):
        rows = [line.split() for line in printed.splitlines() if re.match(r"\d\.\d{4} ", line)]
        return np.array([row[:4] for row in rows], dtype=float)

    def test_the_command_cuts_a_false_start_and_decorrelates(self):
        files = {f"$\\bad_{name}$": text for name, text in leg(count=1000, false_start=12).items()}
        command = [sys.executable, SCRIPT, *reversed(self.write(files))]
        environment = os.environ | {"PYTHONIOENCODING": "ascii"}
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assert_right(done.stdout)
        for _, samples, kept, _ in self.table(done.stdout):
            self.assertEqual(samples, 1000)
            self.assertTrue(150 < kept < 350, done.stdout)
        self.assertEqual(done.stdout.split("\n\n")[-1], "Wrote free-energy.png\n")
        self.assertEqual(Path("free-energy.png").read_bytes()[1:4], b"PNG")

    def test_a_plain_file_is_read_as_alchemlyb_reads_it(self):
        from alchemlyb.parsing import amber
        from loguru import logger

        logger.remove()
        self.write({"mdout": mdout(0.5, positions(0.5, 20))})
        (run,), theirs = MAIN.__globals__["read_runs"](Path("mdout"), []), amber.extract("mdout", 300)
        np.testing.assert_allclose(run.samples.dHdl / KT, theirs["dHdl"].dHdl, rtol=1e-6)
        np.testing.assert_allclose(run.samples[list(LADDER)] / KT, theirs["u_nk"], rtol=1e-6)

    def test_how_the_samples_are_filed_changes_nothing(self):
        files, draws = leg(), positions(0.5, 300)
        expected, whole = self.analyse(files), files.pop("0.5000.out")
        first, second = mdout(0.5, draws[:100], extras=True), mdout(0.5, draws[100:], begin=100)
        longer = mdout(0.5, [*draws, 9])
        for name, variant in {
            "step 0, ntave and logdvdl": {"a": mdout(0.5, draws, extras=True)},
            "continued": {"a": second, "b": first},
            "appended": {"a": first + second},
            "copied": {"a": whole, "b": whole, "c": first},
            "compressed": {"a.gz": gzip.compress(whole.encode())},
            "cut in the MBAR block": {"a": longer[: longer.rindex("Energy at 0.7500") + 27]},
            "cut in the step": {"a": longer[: longer.index("DV/DL", longer.rindex("Energy at")) + 20]},
        }.items():
            with self.subTest(name):
                self.assertEqual(self.analyse(files | variant), expected)

    def test_each_repeat_loses_its_own_false_start(self):
        files = {f"{k}-{name}": text for k in (1, 2) for name, text in leg(seed=k, false_start=20).items()}
        printed = self.analyse(files)
        self.assert_right(printed)
        self.assertEqual(set(self.table(printed)[:, 1]), {600})

    def test_smoothstep_ends_are_decorrelated_without_a_slope(self):
        files = leg(np.linspace(0, 1, 9).tolist(), smooth=True, false_start=12)
        files["1.0000.out"] = re.sub(r" DV/DL  = +-?0.0000\n", "", files["1.0000.out"])  # As by Amber 22.
        printed = self.analyse(files)
        self.assert_right(printed)
        for _, _, kept, slope in self.table(printed)[[0, -1]]:
            self.assertTrue(30 < kept < 150 and slope == 0, printed)

    def test_ti_alone(self):
        files = leg(np.linspace(0, 1, 9).tolist(), smooth=True, states=())
        printed = self.analyse(files, "-o", "ti.svg", draws=True)
        self.assert_right(printed, ["TI   "])
        self.assertIn("TI alone: the files hold no MBAR energies", printed)
        self.assertTrue(Path("ti.svg").exists())

    def test_huge_energies_and_stars_have_no_weight(self):
        files = leg()
        for name, state, value in (("0.0000.out", 1, "*" * 18), ("1.0000.out", 0, "999999999.00000000")):
            files[name] = re.sub(f"(Energy at {state}.0000 = ).*", rf"\g<1>{value}", files[name])
        self.assert_right(self.analyse(files))

    def test_a_window_that_the_others_do_not_list_serves_ti(self):
        printed = self.analyse(leg() | leg([0.6], states=(0, 0.25, 0.5, 0.6, 0.75, 1)))
        self.assert_right(printed)
        self.assertIn("only some of the samples: 0.0000.out has no MBAR energies at λ = 0.6.", printed)
        printed = self.analyse(leg() | leg([1], states=(0.75, 1)))
        self.assert_right(printed, ["TI   "])
        self.assertIn("TI alone: 1.0000.out has no MBAR energies at λ = 0, 0.25, 0.5.", printed)

    def test_a_part_of_the_ladder_is_not_passed_for_the_whole(self):
        printed = self.analyse(leg((0, 0.25, 0.75), states=LADDER), error="do not cover λ = 0 to 1")
        self.assertRegex(printed, r"^MBAR  ΔG\(0→0.75\) = .*\nTI    ΔG\(0→0.75\) = ")
        self.assertIn("does not reach λ = 1,", printed)
        self.assertIn("No file has λ = 0.5,", printed)

    def test_gaussian_quadrature_needs_no_ends(self):
        partial, rest = self.analyse(leg((0.04691, 0.23076, 0.5, 0.76923, 0.95308))).split("\n", 1)
        self.assertIn("MBAR  ΔG(0.0469→0.9531) = ", partial)
        self.assert_right(rest, ["TI   "])

    def test_advice(self):
        printed = self.analyse(leg((0, 0.1, 0.2, 1), shift=4))
        self.assertEqual(
            re.findall("Poor.*", printed), ["Poor overlap between λ = 0.2 and 1. Add a window at λ = 0.6."]
        )
        self.analyse(leg((0, 1), shift=50), error="λ = 0, 1 do not overlap", draws=True)
        self.assertIn(
            "independent samples at λ = 0.5. ", self.analyse(leg(count=500) | leg([0.5], 30, states=LADDER))
        )
        self.assertIn("TI and MBAR disagree", self.analyse(leg((0, 0.1, 0.9, 1), smooth=True)))
        self.assertNotIn("Poor", self.analyse(leg(np.linspace(0, 1, 41).tolist(), 20, shift=0.1)))

    def test_other_files_are_left_out_by_name(self):
        window = mdout(0.5, [9, 8, 9])
        others = {
            "min.out": window.replace("imin    =       0", "imin    =       1"),
            "plain.out": re.sub("Free energy options:\n.*\n.*", "", window),
            "nve.out": window.replace("temp0   =", "tempi   ="),
            "started.out": window[: window.index("MBAR Energy")],
            "empty.out": "",
            "prod.nc": bytes(range(256)),
        }
        Path("folder").mkdir()
        printed = self.analyse(leg() | others, "folder")
        self.assertEqual(printed.split("\n\n")[:2], self.analyse(leg()).split("\n\n")[:2])
        for name in (*others, "folder"):
            self.assertIn(f"\n{name}: left out", printed)
        self.analyse(others, error="found no window")

    def test_what_would_give_a_wrong_answer_is_refused(self):
        files, draws = leg(count=20), positions(0.6, 20)
        for error, text in {
            "temp0 is 300 in 1.0000.out, but 310 in bad": mdout(0.6, draws, temp0=310),
            "NATOM is 99 in 1.0000.out, but 7 in bad": mdout(0.6, draws, atoms=7),
            "Mask is none in 1.0000.out, but :1 in bad": mdout(0.6, draws).replace(
                "FEP MBAR", "     Zero-charge Mask :1\nFEP MBAR"
            ),
            "gti_add_sc is 0 in 1.0000.out, but 5 in bad": mdout(0.6, draws).replace(
                "FEP MBAR", "|  gti_add_sc     =  5\nFEP MBAR"
            ),
            "bad: the energies of step 1000 are not numbers": mdout(0.6, [0, np.nan]),
            "bad: one independent sample": mdout(0.6, [0]),
        }.items():
            with self.subTest(error):
                self.assertNotIn("ΔG", self.analyse(files | {"bad": text}, error=error))
        self.analyse(files, "absent", error="absent: No such file")
        self.analyse(files | {"cut.gz": gzip.compress(b"text")[:-9]}, error="cut.gz: ")
        self.analyse(leg([0.5]), error="found only λ = 0.5")

    def test_without_the_libraries_it_says_how_to_install_them(self):
        bare = [sys.executable, "-I", "-S", "-B", SCRIPT]
        self.assertEqual(subprocess.run([*bare, "--help"], capture_output=True).returncode, 0)
        done = subprocess.run([*bare, "mdout"], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "^mdgpu-free-energy: error: .*pip install alchemlyb")


if __name__ == "__main__":
    unittest.main(warnings="ignore")
