"""The parts of benchmarks/harness that need no engine."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))

from harness.cases import CASES, Case, select
from harness.engines import Engine, Timing, Workplace, workplace
from harness.gromacs_engine import spell_out_pairs, translate
from harness.machine import Failed
from harness.mdin import amend, keywords, read_physics
from harness.report import format_report
from harness.results import CaseResults, Result, Suite
from harness.timing import Entry, Pacer, take_turns

UNTIDY = """A title with cut=3 / and &cntrl
 &CNTRL NSTLIM = 5, dt=2.d-3, ! cut=4, 1/ps
   ntr=1, restraintmask=':1-3 & !@/H', CUT=9.,
 &end
"""


def suite_of(**cases: list[Result]) -> Suite:
    names = {key: key.replace("_", "-") for key in cases}
    timed = [CaseResults(n, "", CASES[n].system.atoms, 0.004, "", cases[key]) for key, n in names.items()]
    return Suite("", "", {"cpu": "", "cores": "2", "gpus": ""}, {}, timed)


class Inputs(unittest.TestCase):
    def test_comments_quotes_and_the_title_hide_no_keyword_and_add_none(self) -> None:
        physics = read_physics(UNTIDY)
        self.assertEqual((physics.step, physics.cutoff, physics.beyond_peers), (0.002, 9, ("ntr",)))

    def test_amendments_override_and_may_add_a_namelist(self) -> None:
        given = keywords(amend(UNTIDY, "nstlim=7,", "nfft2=48,"))
        self.assertEqual((given["nstlim"], given["nfft2"], given["cut"]), ("7", "48", "9."))

    def test_ewald_coefficients_are_those_that_sander_prints(self) -> None:
        for name, printed in (("dhfr-nve-4fs", 0.34864), ("dhfr-usual", 0.27511)):
            self.assertAlmostEqual(CASES[name].physics.ewald_coefficient, printed, 5)

    def test_tiled_cases_have_their_sizes_and_the_grid_spacing_of_one_copy(self) -> None:
        sizes = {case.system.atoms: case.physics.grid for case in select(["tiled-*"])}
        self.assertEqual(
            sizes, {94_232: (128, 128, 64), 376_928: (256, 128, 128), 1_060_110: (320, 192, 192)}
        )

    def test_folders_that_cannot_be_timed_are_refused_by_name(self) -> None:
        for files, words in (
            ({}, "has no mdin"),
            ({"a.in": "", "b.in": ""}, "more than one mdin"),
            ({"mdin": "", "prmtop": ""}, "has no restart"),
            ({"mdin": "\n&cntrl imin=1 /", "prmtop": "", "inpcrd": ""}, "minimisation"),
            ({"mdin": "\n&cntrl dt=fast /", "prmtop": "", "inpcrd": ""}, "not a number"),
            ({"mdin": "\n&cntrl /", "prmtop": "", "inpcrd": ""}, "not a parm7"),
        ):
            with self.subTest(words), tempfile.TemporaryDirectory() as folder:
                for name, text in files.items():
                    Path(folder, name).write_text(text)
                with self.assertRaisesRegex(Failed, words):
                    select([folder])


class ForGromacs(unittest.TestCase):
    def test_the_settings_follow_the_mdin(self) -> None:
        settings, departures = translate(CASES["dhfr-usual"].physics)
        wanted = {"rcoulomb": 1, "integrator": "sd", "tau-t": 0.5, "nstpcouple": 1, "nstcalcenergy": 500}
        self.assertEqual({key: settings[key] for key in wanted}, wanted)
        self.assertAlmostEqual(settings["ewald-rtol"], 1e-4, 9)
        self.assertEqual(departures, [])
        self.assertIn("no Monte Carlo barostat", translate(CASES["dhfr-npt-2fs"].physics)[1][0])

    def test_pairs_are_found_in_a_later_molecule(self) -> None:
        topology = (
            "[ moleculetype ]\nION 3\n[ atoms ]\n1 X\n[ moleculetype ]\nSUGAR 3\n[ atoms ]\n1 C\n2 C\n"
            "[ pairs ]\n; a b\n2 1 1\n[ molecules ]\nION 3\nSUGAR 1\n"
        )
        mended = spell_out_pairs(topology, {frozenset((3, 4)): "2 right", frozenset((0, 1)): "2 wrong"})
        self.assertEqual(mended, topology.replace("2 1 1", "2 1 2 right"))


class Steady(Engine):
    """Reports a fixed speed, and notes each run."""

    def __init__(self, case: Case, place: Workplace, step_seconds: float, runs: list) -> None:
        super().__init__(case, place)
        self.step_seconds, self.runs = step_seconds, runs

    def prepare(self) -> None:
        pass

    def first_energy(self) -> float:
        return -1

    def run(self, steps: int) -> Timing:
        self.runs.append((self.step_seconds, steps))
        return Timing(self.step_seconds)


class Turns(unittest.TestCase):
    def test_engines_alternate_and_only_runs_that_fill_the_time_count(self) -> None:
        case, runs = CASES["dhfr-nve-4fs"], []
        with workplace() as place:
            entries = [
                Entry(Steady(case, place, s, runs), Result(e)) for e, s in (("cpu", 1e-3), ("sander", 1))
            ]
            list(take_turns(case, entries, Pacer(2, None), 2))
        self.assertEqual(runs, [(1e-3, 10), (1e-3, 2000), (1, 10), (1e-3, 2000), (1, 10)])
        self.assertEqual([round(rate, 6) for rate in entries[0].result.ns_per_day], [345.6, 345.6])


class Reports(unittest.TestCase):
    def test_ratios_and_efficiencies_are_of_medians_at_equal_threads(self) -> None:
        rates = (("cpu", 1, [10]), ("cpu", 2, [16, 18, 50]), ("gromacs", 1, [5]), ("gromacs", 2, [12]))
        report = format_report(suite_of(chitin=[Result(e, n, ns_per_day=r) for e, n, r in rates]))
        self.assertRegex(report, r"mdgpu CPU, 2 threads +\| 18.0 +\| 16.0 to 50.0 .*1.50 x GROMACS +\| 90%")

    def test_an_engine_with_another_first_energy_is_a_fault(self) -> None:
        energies = {"cpu": -1000, "gromacs": -1000.5, "sander": -1002}
        faults = suite_of(chitin=[Result(name, first_energy=e) for name, e in energies.items()]).faults()
        self.assertEqual([fault.partition(":")[0] for fault in faults], ["chitin, sander"])


if __name__ == "__main__":
    unittest.main()
