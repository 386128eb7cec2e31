"""The parts of benchmarks/harness that need no engine."""

import sys
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))

from harness import model
from harness.cases import CASES, Case, select
from harness.decomposition import Counts, Groups, Layout, count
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


class Model(unittest.TestCase):
    def test_one_gpu_is_fitted_to_the_two_cases_and_needs_both(self) -> None:
        small, large = ([Result("gpu", ns_per_day=[0.3456 / (5e-5 + 2e-9 * n)])] for n in (23_558, 376_928))
        gpu = model.fit_one_gpu(suite_of(dhfr_nve_4fs=small, tiled_377k=large))
        self.assertEqual((round(1e6 * gpu.fixed, 6), round(1e9 * gpu.per_atom, 6)), (50, 2))
        self.assertIsNone(model.project(suite_of(tiled_377k=large)))

    def test_the_slower_path_sets_the_step(self) -> None:
        counts = Counts((2, 1, 1), [1], [1000, 0], [], [(0, 1, 1000)])
        boxes, gpu = model.inboxes(counts, (8, 8, 8)), model.OneGpu(10e-6, 1e-7)
        fast = model.Link("", 0, 0, 1e9, "")
        self.assertAlmostEqual(1e6 * model.step_seconds(counts, boxes, gpu, fast), 10 + 67, 3)
        slow = replace(fast, exchange_us=4, message_us=1, gb_per_s=1)  # 16 kB there, and 12 kB back.
        self.assertAlmostEqual(1e6 * model.step_seconds(counts, boxes, gpu, slow), 10 + 33 + 21 + 17, 3)

    def test_messages_go_to_the_neighbour_behind_and_to_the_slabs_in_reach(self) -> None:
        row = Groups([120, 30, 30], [[(x + 0.5, 15, 15)] for x in range(120)])
        counts = count(row, (3, 1, 1), 3, Layout(cutoff=8, skin=2, planes=120, order=4, on_gpu=True))
        self.assertEqual(counts.halo_messages, [(0, 2, 10), (1, 0, 10), (2, 1, 10)])
        # A margin of 3 planes each way, and 3 more ahead for the splines.
        self.assertEqual(counts.pme_messages[:2], [(0, 1, 6), (0, 2, 3)])


if __name__ == "__main__":
    unittest.main()
