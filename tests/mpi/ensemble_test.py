"""Groupfiles, --replicas and replica exchange. Usage: ensemble_test.py PROGRAM [unittest's arguments]"""

import contextlib
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
import unittest
from pathlib import Path

from support import LANGEVIN, MONTE_CARLO, ONE_STEP, ROOT, MpiJob, NetCDF, energy_blocks

BOLTZMANN = 0.0019872065  # kcal/mol/K
BAR = 6.0221367e-2 / 4184  # kcal/mol/Å³
SMALL = LANGEVIN | {"cut": 6, "ntpr": 2, "ntwx": 2, "irest": 0, "ntx": 1, "tempi": 300}
WINDOW = "&wt type='DUMPFREQ', istep1=1 /\n&wt type='END' /\nDISANG=window.{0}\nDUMPAVE=dump.{0}\n"
ATOMS = 8  # of the gas
RATIO = 1.3  # between neighbours on its ladders
SAMPLING = {"irest": 0, "ntx": 1, "tempi": 300, "ntt": 3, "gamma_ln": 30, "dt": 0.004, "cut": 3, "ntc": 1}
SAMPLING |= {"ntf": 1, "nscm": 0, "nstlim": 30, "numexchg": 2400, "ntpr": 30}
WELLS = {"ntb": 0, "igb": 6, "cut": 999, "ntr": 1, "restraint_wt": 5, "restraintmask": "'*'"}
GAS = {"ntp": 1, "barostat": 2, "mcbarint": 1, "pres0": 12}


class Ensemble(MpiJob):
    def write_replicas(self, *changes, cards="", **keywords):
        """A groupfile, with an mdin for each replica."""
        for replica, own in enumerate(changes):
            self.write_mdin(cards.format(replica), **keywords | own)
            (self.folder / "mdin").rename(self.folder / f"in.{replica}")
        self.write_groupfile(*(f"-i in.{replica}" for replica in range(len(changes))))

    def write_groupfile(self, *lines):
        (self.folder / "groups").write_text("\n".join(lines) + "\n")

    def run_group(self, ranks, *flags, **options):
        return self.run_on(ranks, "-groupfile", "groups", *flags, **options)

    def workers_of(self, run):
        """The process IDs of a launcher's ranks, or else of the run itself."""
        lists = Path(f"/proc/{run.pid}/task").glob("*/children")
        return [int(rank) for path in lists for rank in path.read_text().split()] or [run.pid]

    def outputs(self):
        names = ("mdout*", "restrt*", "mdcrd*", "dump.*", "rem.log", ".*previous")
        return sorted(path for pattern in names for path in self.folder.glob(pattern))

    def take_results(self):
        """Removes the outputs, and returns their bytes, or of an mdout its numbers."""
        found = {}
        for path in self.outputs():
            found[path.name] = path.read_bytes()
            if path.name.startswith("mdout"):
                found[path.name] = self.printed_results(path.name)
            path.unlink()
        return found

    def assert_results(self, expected):
        found = self.take_results()
        self.assertEqual(found.keys(), expected.keys())
        self.assertEqual([name for name in expected if found[name] != expected[name]], [])

    def log_rows(self):
        """By attempt and replica."""
        attempts = re.split(r"# exchange +\d+\n", self.read("rem.log"))[1:]
        return [[line.split() for line in attempt.splitlines()] for attempt in attempts]

    def prepare_temperatures(self, replicas=4, **keywords):
        self.prepare("hexamer")
        ladder = [{"temp0": 300 + 4 * replica} for replica in range(replicas)]
        self.write_replicas(
            *ladder, **SMALL | MONTE_CARLO | {"mcbarint": 2, "nstlim": 3, "numexchg": 4} | keywords
        )

    def prepare_windows(self, replicas=4, **keywords):
        self.prepare("hexamer")
        for replica in range(replicas):
            target = 5 + replica % 2
            (self.folder / f"window.{replica}").write_text(
                f"&rst iat=5,20, r1=0, r2={target}, r3={target}, r4=99, rk2=100, rk3=100 /\n"
            )
        settings = SMALL | MONTE_CARLO | {"mcbarint": 2, "nstlim": 3, "numexchg": 4, "nmropt": 1} | keywords
        self.write_replicas(
            *({"temp0": 300 + 6 * replica} for replica in range(replicas)), cards=WINDOW, **settings
        )

    def prepare_gas(self):
        """Atoms that exert no forces on each other, in a box."""
        pointers = [ATOMS, 1, *[0] * 8, ATOMS, ATOMS, *[0] * 15, 1, 1, 0, 0]
        numbers = list(range(1, ATOMS + 1))
        sections = {
            "POINTERS": pointers,
            **dict.fromkeys(("ATOM_NAME", "RESIDUE_LABEL", "AMBER_ATOM_TYPE"), ["C"] * ATOMS),
            "CHARGE": [0.0] * ATOMS,
            "MASS": [12.0] * ATOMS,
            **dict.fromkeys(("ATOM_TYPE_INDEX", "NUMBER_EXCLUDED_ATOMS", "ATOMS_PER_MOLECULE"), [1] * ATOMS),
            "EXCLUDED_ATOMS_LIST": [0] * ATOMS,
            "RESIDUE_POINTER": numbers,
            "NONBONDED_PARM_INDEX": [1],
            "LENNARD_JONES_ACOEF": [0.0],
            "LENNARD_JONES_BCOEF": [0.0],
            "SOLVENT_POINTERS": [ATOMS, ATOMS, ATOMS + 1],
            "BOX_DIMENSIONS": [90.0, 30.0, 30.0, 30.0],
        }
        empty = """BOND_FORCE_CONSTANT BOND_EQUIL_VALUE ANGLE_FORCE_CONSTANT ANGLE_EQUIL_VALUE
            DIHEDRAL_FORCE_CONSTANT DIHEDRAL_PERIODICITY DIHEDRAL_PHASE BONDS_INC_HYDROGEN
            BONDS_WITHOUT_HYDROGEN ANGLES_INC_HYDROGEN ANGLES_WITHOUT_HYDROGEN DIHEDRALS_INC_HYDROGEN
            DIHEDRALS_WITHOUT_HYDROGEN"""
        forms = {int: ("99I8", "8d"), float: ("99E16.8", "16.8E"), str: ("99a4", "4")}
        text = "%VERSION  VERSION_STAMP = V0001.000\n%FLAG TITLE\n%FORMAT(20a4)\ngas\n"
        for name, values in (sections | dict.fromkeys(empty.split(), ())).items():
            fortran, python = forms[type(values[0]) if values else int if "HYDROGEN" in name else float]
            text += f"%FLAG {name}\n%FORMAT({fortran})\n{''.join(format(v, python) for v in values)}\n"
        (self.folder / "prmtop").write_text(text)
        corners = [5 + 10 * (atom >> axis & 1) for atom in range(ATOMS) for axis in range(3)]
        fields = "".join(f"{value:12.7f}" for value in (*corners, 30, 30, 30, 90, 90, 90))
        for name in ("inpcrd", "refc"):
            (self.folder / name).write_text(
                "\n".join(["gas", f"{ATOMS:5}", *re.findall(".{72}", fields), ""])
            )

    def prepare_ladder(self, keyword, lowest, **keywords):
        """Four replicas of the gas. Returns their values of the keyword."""
        rungs = [round(lowest * RATIO**rung, 2) for rung in range(4)]
        self.prepare_gas()
        grid = "&ewald nfft1=8, nfft2=8, nfft3=8 /\n" if "ntp" in keywords else ""
        self.write_replicas(*({keyword: rung} for rung in rungs), cards=grid, **SAMPLING | keywords)
        return rungs


class Independent(Ensemble):
    def assert_replicas_are_as_alone(self, *rank_counts, **options):
        self.prepare("hexamer")
        jobs = [{"ig": 1} | MONTE_CARLO, {"ig": 2, "nstlim": 2}, {"imin": 1, "maxcyc": 3, "ntwx": 0}]
        self.write_replicas(*jobs, **SMALL | {"nstlim": 4, "mcbarint": 2})
        for replica in range(len(jobs)):
            self.run_on(0, "-i", f"in.{replica}", "-suffix", f"{replica:03}", **options)
        alone = self.take_results()
        for ranks in rank_counts:
            with self.subTest(ranks=ranks):
                self.run_group(ranks, "-ng", len(jobs), **options)
                self.assert_results(alone)

    def test_a_replica_has_the_bits_of_its_job_alone(self):
        self.assert_replicas_are_as_alone(0, 2, 3, 5)

    def test_replicas_have_numbered_outputs_and_seeds_of_their_own(self):
        self.prepare("hexamer", **SMALL | {"nstlim": 2, "ig": -1})
        self.run_on(2, "--replicas", 3, "-r", "state")
        seeds = [re.search(r"seed to (\d+)", self.read(f"mdout.{replica:03}"))[1] for replica in range(3)]
        self.assertEqual(len(set(seeds)), 3)
        self.write_mdin(**SMALL | {"nstlim": 2, "ig": seeds[2]})
        self.run_on(0, "-r", "alone")
        self.assertEqual((self.folder / "alone").read_bytes(), (self.folder / "state.002").read_bytes())

    def test_replicas_go_on_from_their_own_restarts(self):
        self.prepare("hexamer", **SMALL | {"nstlim": 2, "irest": 1, "ntx": 5})
        self.run_on(0, "--replicas", 2, "-r", "inpcrd")
        self.assertIn("could mean inpcrd for all", self.run_on(0, "--replicas", 2, status=1))
        (self.folder / "inpcrd").unlink()
        self.run_on(0, "--replicas", 2)
        self.run_on(0, "--replicas", 1, "-c", "inpcrd.000", "-r", "first")
        self.assertEqual((self.folder / "first.000").read_bytes(), (self.folder / "restrt.000").read_bytes())
        self.assertEqual(NetCDF(self.folder / "restrt.001").values("mdgpu_step"), [4])

    def test_a_groupfile_as_people_save_it(self):
        self.prepare("hexamer")
        self.write_replicas({}, {"ig": 8}, **SMALL | {"nstlim": 2})
        self.run_group(0)
        expected = self.take_results()
        (self.folder / "in.1").rename(self.folder / "second job")
        text = "# two replicas\r\n\r\n\t-O -i in.0  # the first\r\n-rem 0 \\\r\n -i 'second job' \r\n \r\n"
        for encoding in ("utf-8-sig", "utf-16"):
            (self.folder / "groups").write_bytes(text.encode(encoding))
            self.run_group(0, "-ng", 2)
            self.assert_results(expected)

    def test_the_others_go_on_without_a_replica_that_fails(self):
        self.prepare("hexamer")
        self.write_replicas({}, {"dt": 0.05}, {"ig": 8}, **SMALL | {"nstlim": 30})
        for ranks in (0, 2, 6):
            with self.subTest(ranks=ranks):
                said = self.run_group(ranks, status=1)
                self.assertRegex(said, r"replica 001 \(groups:2\): .*step \d")
                self.assertIn("1 of 3 replicas failed: 001; the others went on to their end", said)
                finished = ["TIMINGS" in self.read(f"mdout.{replica:03}") for replica in range(3)]
                self.assertEqual(finished, [True, False, True])

    def test_all_stop_and_go_on(self):
        self.prepare("hexamer")
        self.write_replicas({"nstlim": 1}, {"nstlim": 4, "ig": 8}, {"nstlim": 3}, **SMALL)
        self.run_group(0)
        expected = self.take_results()
        for ranks, status in ((0, 75), (2, 75), (4, 75), (0, 0), (2, 0)):
            self.run_group(ranks, "--resume", *ONE_STEP, status=status)
        self.assert_results(expected)

    def test_the_same_command_goes_on_and_leaves_finished_replicas_alone(self):
        self.prepare("hexamer")
        self.write_replicas({"nstlim": 1}, {"nstlim": 3, "ig": 8}, **SMALL)
        self.run_group(0)
        expected = self.take_results()
        self.run_group(0, *ONE_STEP, status=75)
        said = self.run_group(3)
        self.assertIn("replica 000: the run is complete", said)
        self.assertIn("replica 001: resuming after step 1", said)
        self.assertNotRegex(self.run_group(0), "complete|resuming")
        self.assert_results(expected)

    def test_replicas_go_on_where_the_restart_has_the_name_of_the_start(self):
        self.prepare("hexamer", **SMALL | {"nstlim": 2})
        flags = ("--replicas", 2, "-r", "inpcrd")
        self.run_on(0, *flags, *ONE_STEP, status=75)
        self.assertEqual(self.run_on(0, *flags).count("resuming after step 1"), 2)
        self.assertIn("could mean inpcrd for all", self.run_on(0, *flags, status=1))

    def test_a_signal_to_one_rank_stops_every_replica(self):
        self.prepare("hexamer", **SMALL | {"nstlim": 10**9})
        run = self.start(2, "--replicas", 3)
        while not (self.folder / "mdinfo.002").exists():
            self.assertIsNone(run.poll())
            time.sleep(0.01)
        os.kill(self.workers_of(run)[-1], signal.SIGUSR1)
        self.assertEqual(self.finish(run, 75).count("stopped on request after step"), 3)


class Refusals(Ensemble):
    rank_counts = (0, 2)

    def assert_refused(self, words, *flags):
        for ranks in self.rank_counts:
            self.assertRegex(self.run_group(ranks, *flags, status=1), words)
            self.assertEqual(self.outputs(), [])

    def test_bad_groupfiles(self):
        self.prepare("hexamer", **SMALL)
        for lines, words in (
            (["-i mdin", "# note", "-i mdin -q", "-i 'mdin"], r"(?s)groups:3: .*-q.*groups:4: .*quote"),
            (["-i mdin", "-i $HOME/mdin"], "groups:2: .*not expanded"),
            (["-i mdin"], "groups:1: .*but -ng is 2"),
            (["-o mdout", "-o ./mdout"], "groups:2: -o names ./mdout, which groups:1 writes as -o"),
            (["-r inpcrd", "-i mdin"], "groups:2: -c names inpcrd, which groups:1 writes as -r"),
            (["-o groups", "-i mdin"], "groups:1: -o names the groupfile"),
        ):
            with self.subTest(lines):
                self.write_groupfile(*lines)
                self.assert_refused(words, "-ng", 3 if len(lines) > 2 else 2)

    def test_hdf5_says_nothing_on_any_copys_thread(self):
        self.prepare("hexamer", **SMALL)
        output = self.run_on(0, "--replicas", 2, "-c", ROOT / "tests/io/restart-hdf5.ncrst", status=1)
        self.assertRegex(output, "restart-hdf5.ncrst: .* atoms")
        self.assertNotIn("HDF5-DIAG", output)

    def test_replicas_that_cannot_exchange(self):
        self.prepare("peptide-hmr")
        (self.folder / "prmtop").rename(self.folder / "other.parm7")
        (self.folder / "inpcrd").rename(self.folder / "other.rst7")
        self.prepare("hexamer")
        for change, words in (
            ({"temp0": 300}, "temp0 = 300 is also that of replica 000"),
            ({"nstlim": 5}, "nstlim is 5, but in replica 000 it is 2"),
            ({"efx": 0.1}, "efx is 0.1, but in replica 000 it is 0"),
            ({"numexchg": 0}, "-rem needs numexchg"),
            ({"ntt": 0, "gamma_ln": 0}, "needs a temperature"),
        ):
            with self.subTest(change):
                self.write_replicas({}, {"temp0": 310} | change, **SMALL | {"nstlim": 2, "numexchg": 2})
                self.assert_refused(rf"replica 001 \(groups:2\): in.1:\d+: .*{words}", "-rem", 1)
        self.write_groupfile("-i in.0", "-i in.0 -p other.parm7 -c other.rst7")
        self.assert_refused("other.parm7: the number of atoms is", "-rem", 3)


class Exchanges(Ensemble):
    kills = range(1, 9)  # after so many tenths of a run

    def assert_same_on(self, kind, *rank_counts, **options):
        self.run_group(0, "-rem", kind, **options)
        accepted = {float(row[1]) > 0 if kind == 1 else row[7] == "T" for a in self.log_rows() for row in a}
        self.assertEqual(accepted, {True, False})
        expected = self.take_results()
        for ranks in rank_counts:
            with self.subTest(ranks=ranks):
                self.run_group(ranks, "-rem", kind, **options)
                self.assert_results(expected)

    def test_temperatures_on_any_number_of_ranks(self):
        self.prepare_temperatures()
        self.assert_same_on(1, 1, 2, 4, 6)

    def test_umbrella_windows_on_any_number_of_ranks(self):
        self.prepare_windows()
        self.assert_same_on(3, 1, 2, 4, 6)

    def test_positional_restraints_on_any_number_of_ranks(self):
        self.prepare("hexamer")
        held = {"nstlim": 2, "numexchg": 8, "ntr": 1, "restraintmask": "':1'"}
        self.write_replicas({"restraint_wt": 1}, {"restraint_wt": 200}, **SMALL | MONTE_CARLO | held)
        shutil.copy(self.folder / "inpcrd", self.folder / "refc")
        self.assert_same_on(3, 4)

    def test_outputs_carry_the_temperature_and_a_next_run_takes_it_up(self):
        self.prepare_temperatures(ntpr=3, ntwx=3, numexchg=3)
        self.run_group(0, "-rem", 1)
        histories = [[float(attempt[replica][5]) for attempt in self.log_rows()] for replica in range(4)]
        self.assertNotEqual([history[-1] for history in histories], [300, 304, 308, 312])
        for replica, history in enumerate(histories):
            frames = NetCDF(self.folder / f"mdcrd.{replica:03}")
            self.assertEqual([frames.values("temp0", frame)[0] for frame in range(3)], history)
            self.assertEqual(NetCDF(self.folder / f"restrt.{replica:03}").values("temp0"), history[-1:])
            last = energy_blocks(self.folder / f"mdout.{replica:03}")[9]
            self.assertEqual((last["TEMP0"], last["REPNUM"]), (history[-1], replica + 1))
        self.prepare_temperatures(irest=1, ntx=5, numexchg=1)
        self.write_groupfile(
            *(f"-i in.{replica} -c restrt.{replica:03} -r next.{replica}" for replica in range(4))
        )
        self.run_group(0, "-rem", 1)
        self.assertEqual(
            [float(row[4]) for row in self.log_rows()[0]], [history[-1] for history in histories]
        )

    def test_a_run_stops_and_goes_on_as_one(self):
        for kind, prepare in ((1, self.prepare_temperatures), (3, self.prepare_windows)):
            prepare(nstlim=2, numexchg=3)
            self.run_group(0, "-rem", kind)
            expected = self.take_results()
            for ranks in (0, 2, 0, 6, 0):
                self.run_group(ranks, "-rem", kind, "--resume", *ONE_STEP, status=75)
            self.run_group(0, "-rem", kind, "--resume")
            self.assert_results(expected)

    def test_the_same_command_goes_on_only_if_every_replica_can(self):
        self.prepare_temperatures(nstlim=2, numexchg=2)
        self.run_group(0, "-rem", 1)
        expected = self.take_results()
        self.run_group(0, "-rem", 1, *ONE_STEP, status=75)
        self.assertEqual(self.run_group(2, "-rem", 1).count("resuming after step 1"), 4)
        self.assert_results(expected)
        for lost in ("mdout.002", "restrt.001"):
            self.run_group(0, "-rem", 1, *ONE_STEP, status=75)
            (self.folder / lost).unlink()
            self.assertNotIn("resuming", self.run_group(0, "-rem", 1))
            self.assert_results(expected)

    def test_kills_at_any_moment_change_nothing(self):
        self.prepare_gas()
        settings = SAMPLING | WELLS | {"nstlim": 5, "numexchg": 200, "ntwr": 5, "ntpr": 5, "ntwx": 5}
        self.write_replicas(*({"temp0": 300 + 50 * replica} for replica in range(4)), **settings)
        self.run_group(0, "-rem", 1)
        size = len(self.read("rem.log"))
        expected = self.take_results()
        log = self.folder / "rem.log"
        for tenths in self.kills:
            run = self.start(0, "-groupfile", "groups", "-rem", 1, "--resume")
            while run.poll() is None and not (log.exists() and log.stat().st_size > size * tenths / 10):
                time.sleep(0.001)
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                for worker in self.workers_of(run) if run.poll() is None else ():
                    os.kill(worker, signal.SIGKILL)
            self.assertIn(run.wait(), (0, -signal.SIGKILL, 128 + signal.SIGKILL))
        self.run_group(0, "-rem", 1, "--resume")
        self.assert_results(expected)

    def test_restrained_molecules_may_start_in_different_images(self):
        self.prepare_gas()
        self.write_replicas(
            {}, {"restraint_wt": 6}, **SAMPLING | WELLS | {"ntb": 1, "igb": 0, "cut": 3, "numexchg": 10}
        )
        (self.folder / "wrapped").write_text(self.read("inpcrd").replace("   5.0000000", "  35.0000000", 1))
        self.write_groupfile("-i in.0 -c wrapped", "-i in.1")
        self.run_group(0, "-rem", 3)
        self.assertLess(max(float(row[4]) for attempt in self.log_rows() for row in attempt), 30)

    def test_one_failure_stops_all(self):
        self.prepare("hexamer")
        self.write_replicas({}, {"temp0": 1e8}, **SMALL | {"nstlim": 20, "numexchg": 2})
        for ranks in (0, 2, 3):
            said = self.run_group(ranks, "-rem", 1, status=1)
            self.assertIn("1 of 2 replicas failed: 001; the others could not go on", said)
            self.assertIn("stopped, since replica 001 has failed", self.read("mdout.000"))

    @unittest.skipUnless(shutil.which("cpptraj"), "cpptraj is not on PATH")
    def test_cpptraj_reads_the_logs_and_sorts_by_temperature(self):
        def cpptraj(*commands):
            script = "\n".join(commands)
            done = subprocess.run(["cpptraj", "-p", "prmtop"], input=script, cwd=self.folder, **quietly)
            self.assertNotIn("Error", done.stdout + done.stderr)

        def assert_log_is_read(holders):
            cpptraj("readdata rem.log name log", "remlog log out places crdidx", "runanalysis")
            places = [list(map(int, line.split()[1:])) for line in self.read("places").splitlines()[1:]]
            self.assertEqual(places[-1], holders)

        quietly = {"capture_output": True, "text": True, "check": True}
        self.prepare_temperatures(ntwx=3)
        self.run_group(0, "-rem", 1)
        cpptraj("trajin mdcrd.000 remdtraj remdtrajtemp 304", "trajout at304 netcdf", "run")
        at_304 = NetCDF(self.folder / "at304")
        for frame, attempt in enumerate(self.log_rows()):
            holder = [row[5] for row in attempt].index("304.00")
            cpptraj(f"trajin mdcrd.{holder:03}", "trajout own netcdf", "run")
            own = NetCDF(self.folder / "own")
            self.assertEqual(at_304.values("coordinates", frame), own.values("coordinates", frame))
        assert_log_is_read([int(row[0]) for row in sorted(self.log_rows()[-1], key=lambda row: row[5])])
        self.prepare_windows()
        self.run_group(0, "-rem", 3)
        holders = [1, 2, 3, 4]
        for attempt in self.log_rows():
            holders = [holders[int(row[1 if row[7] == "T" else 0]) - 1] for row in attempt]
        assert_log_is_read(holders)


def chance_of_swap(shape, ratio):
    """Between gamma distributions whose scales are in this ratio: 2 I(1 / (1 + ratio); shape, shape).

    Predescu, Predescu and Ciobanu, J. Chem. Phys. 120, 4119 (2004).
    """
    points, end = 2000, 1 / (1 + ratio)
    area = sum((x * (1 - x)) ** (shape - 1) for x in ((k + 0.5) * end / points for k in range(points)))
    return 2 * area * end / points * math.exp(math.lgamma(2 * shape) - 2 * math.lgamma(shape))


class Theory(Ensemble):
    """The energy of harmonic wells, and the volume of an ideal gas, follow gamma distributions."""

    def assert_mean(self, samples, expected, resolution):
        """Within four standard errors of 20 blocks, which must be small enough to mean something."""
        length = len(samples) // 21
        blocks = [statistics.fmean(samples[k * length : (k + 1) * length]) for k in range(1, 21)]
        mean, error = statistics.fmean(blocks), statistics.stdev(blocks) / math.sqrt(len(blocks))
        print(f"{mean:.5g} +- {error:.2g}, expected {expected:.5g}")
        self.assertLess(error, resolution * expected)
        self.assertAlmostEqual(mean, expected, delta=4 * error)

    def run_ladder(self, kind, keyword, lowest, shape, **keywords):
        """Checks the acceptance between the first two rungs, and returns the rungs."""
        rungs = self.prepare_ladder(keyword, lowest, **keywords)
        self.run_group(0, "-rem", kind)
        attempts = self.log_rows()[1::2]
        if kind == 1:
            accepted = [any(row[4:6] == [f"{t:.2f}" for t in rungs[:2]] for row in rows) for rows in attempts]
        else:
            accepted = [rows[0][7] == "T" for rows in attempts]
        self.assert_mean(accepted, chance_of_swap(shape, RATIO), 0.04)
        return rungs

    def printed(self, replica):
        return list(energy_blocks(self.folder / f"mdout.{replica:03}").values())

    def at_temperature(self, temperature, term):
        steps = zip(*map(self.printed, range(4)), strict=True)
        return [block[term] for blocks in steps for block in blocks if block.get("TEMP0") == temperature]

    def test_temperatures_of_wells(self):
        for temperature in self.run_ladder(1, "temp0", 300, 1.5 * ATOMS, **WELLS):
            self.assert_mean(
                self.at_temperature(temperature, "EPtot"), 1.5 * ATOMS * BOLTZMANN * temperature, 0.012
            )

    def test_wells_of_different_stiffness(self):
        self.run_ladder(3, "restraint_wt", 4, 1.5 * ATOMS, **WELLS)
        for replica in range(4):
            self.assert_mean(
                [block["EPtot"] for block in self.printed(replica)], 1.5 * ATOMS * BOLTZMANN * 300, 0.012
            )

    def test_temperatures_of_a_gas_at_constant_pressure(self):
        for temperature in self.run_ladder(1, "temp0", 300, ATOMS + 1, **GAS):
            volume = (ATOMS + 1) * BOLTZMANN * temperature / (12 * BAR)
            self.assert_mean(self.at_temperature(temperature, "VOLUME"), volume, 0.02)

    def test_pressures_of_a_gas(self):
        for replica, pressure in enumerate(self.run_ladder(3, "pres0", 8, ATOMS + 1, **GAS)):
            volume = (ATOMS + 1) * BOLTZMANN * 300 / (pressure * BAR)
            self.assert_mean([block["VOLUME"] for block in self.printed(replica)], volume, 0.02)


class MoreRanks:
    """Runs the ensembles of a class of tests on two ranks more than they have replicas."""

    rank_counts = (1,)
    kills = (3, 6)

    def start(self, ranks, *flags, **options):
        if "--replicas" in flags:
            ranks = flags[flags.index("--replicas") + 1] + 2
        elif "-groupfile" in flags:
            ranks = (self.folder / "groups").read_bytes().replace(b"\0", b"").count(b"-i ") + 2
        return super().start(ranks, *flags, **options)


# The tests that are struck out here run that way already.
class IndependentOnMoreRanks(MoreRanks, Independent):
    test_a_replica_has_the_bits_of_its_job_alone = test_the_others_go_on_without_a_replica_that_fails = None
    test_all_stop_and_go_on = None


class RefusalsOnMoreRanks(MoreRanks, Refusals):
    pass


class ExchangesOnMoreRanks(MoreRanks, Exchanges):
    test_temperatures_on_any_number_of_ranks = test_umbrella_windows_on_any_number_of_ranks = None
    test_positional_restraints_on_any_number_of_ranks = test_one_failure_stops_all = None
    test_a_run_stops_and_goes_on_as_one = None


class TheoryOnMoreRanks(Ensemble):
    """The ladders of Theory, cut short. What has the same bits has the same averages."""

    assert_same_on = Exchanges.assert_same_on

    def test_each_ladder_has_the_bits_of_one_process(self):
        for kind, keyword, lowest, system in (
            (1, "temp0", 300, WELLS),
            (3, "restraint_wt", 4, WELLS),
            (1, "temp0", 300, GAS),
            (3, "pres0", 8, GAS),
        ):
            with self.subTest(kind=kind, keyword=keyword):
                self.prepare_ladder(keyword, lowest, **system | {"nstlim": 3, "numexchg": 12})
                self.assert_same_on(kind, 6)


class OnEmulatedGpus(Ensemble):
    assert_replicas_are_as_alone = Independent.assert_replicas_are_as_alone
    assert_same_on = Exchanges.assert_same_on

    def test_a_replica_has_the_bits_of_its_job_alone(self):
        self.assert_replicas_are_as_alone(0, 4, emulated=True, SIMT_SEED=5)

    def test_exchanges_on_any_number_of_ranks(self):
        self.prepare_temperatures(nstlim=1)
        self.assert_same_on(1, 2, 4, emulated=True, SIMT_DEVICES=2)
        self.prepare_windows(replicas=2, nstlim=1, numexchg=6)
        self.assert_same_on(3, 2, 4, emulated=True, SIMT_DEVICES=2)

    def test_replicas_spread_over_the_idle_cards(self):
        self.prepare_gas()
        self.write_mdin(irest=0, ntx=1, cut=3, nstlim=0)
        for ranks in (0, 2):
            self.run_on(ranks, "--replicas", 6, emulated=True, SIMT_DEVICES=3, SIMT_USERS="1:900")
            cards = [re.search(r"Physical GPU index: *(\d)", self.read(f"mdout.{k:03}"))[1] for k in range(6)]
            self.assertEqual(sorted(cards), list("000222"))


if __name__ == "__main__":
    unittest.main()
