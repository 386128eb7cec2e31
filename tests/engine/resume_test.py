"""Stopping and going on. Usage: resume_test.py PROGRAM [unittest's arguments]

No test depends on when a signal lands. A tiny --max-hours stops a run after exactly one step, and a FIFO for
mdinfo holds a run at a known place until the test releases it.
"""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from job import CONFORMANCE, MPIRUN, ONE_STEP, Job, NetCDF

LANGEVIN = {"ntt": 3, "gamma_ln": 5, "ig": 11}
START = {"irest": 0, "ntx": 1, "tempi": 200, "nstlim": 9, "cut": 7, "iwrap": 1}
BAROSTAT = {"ntp": 1, "barostat": 2, "mcbarint": 2}
RESTRAINTS = {"nmropt": 1, "jar": 1, "ntr": 1, "restraint_wt": 2, "restraintmask": "':2<@6'"}
INTERVALS = {"ntpr": 2, "ntave": 4, "ntwx": 2, "ntwv": 3, "ntwf": 3, "ntwe": 2, "ntwr": -4}
EVERYTHING = START | LANGEVIN | BAROSTAT | RESTRAINTS | INTERVALS
CARDS = """&wt type='TEMP0', istep1=0, istep2=9, value1=200, value2=400 /
&wt type='DUMPFREQ', istep1=2 /
&wt type='END' /
DISANG=disang
DUMPAVE=dumpave
"""
STORED_RUN = LANGEVIN | {"irest": 0, "ntx": 1, "tempi": 300, "nstlim": 6, "ntb": 0, "igb": 6, "ntwx": 0}
UNSTABLE = {"nstlim": 100, "dt": 0.004, "ntc": 1, "ntf": 1, "ntwx": 0}
INPUTS = {"mdin", "prmtop", "inpcrd", "refc", "disang"}


class Resumable(Job):
    def prepare(self, system=None, cards="", **keywords):
        if system:
            self.load(system)
        shutil.copy(self.folder / "inpcrd", self.folder / "refc")
        (self.folder / "disang").write_text("&rst iat=5,60, r2=8.0, r2a=9.0, rk2=20 /\n")
        self.write_mdin(cards, **keywords)

    def edit(self, name, pattern, replacement):
        text, count = re.subn(pattern, replacement, self.read(name), count=1)
        self.assertEqual(count, 1)
        (self.folder / name).write_text(text)

    def results(self):
        """Every byte of the outputs, but for the lines of mdout that tell of clocks and devices."""
        names = {path.name for path in self.folder.iterdir()} - INPUTS - {"mdinfo", "held"}
        found = {name: (self.folder / name).read_bytes() for name in names}
        return found | {"mdout": self.printed_results()}

    def take_results(self):
        found = self.results()
        for name in found:
            (self.folder / name).unlink()
        return found

    def assert_results(self, expected):
        found = self.results()
        self.assertEqual(found.keys(), expected.keys())
        self.assertEqual(found["mdout"], expected["mdout"])
        self.assertEqual([name for name in expected if found[name] != expected[name]], [])

    def assert_goes_on_from_every_step(self, steps, *flags, before=lambda: None):
        before()
        self.mdgpu(*flags)
        expected = self.take_results()
        before()
        for step in range(1, steps):
            said = self.mdgpu(*flags, "--resume", *ONE_STEP, status=75).stderr
            self.assertIn(f"stopped by --max-hours after step {step} of", said)
            self.assertNotRegex(self.read("mdout"), r"TIMINGS|Final Performance|FINAL")
        self.mdgpu(*flags, "--resume")
        self.assert_results(expected)

    @contextlib.contextmanager
    def held(self, *flags, hang_up=signal.SIG_DFL):
        """A run that waits each time that it comes to write mdinfo: after one step, and at the end."""
        with contextlib.suppress(FileExistsError):
            os.mkfifo(self.folder / "held")
        with subprocess.Popen(
            self.command(*flags, "-inf", "held"),
            **self.surroundings(),
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, hang_up),
        ) as run:
            try:
                yield run
            finally:
                self.send(run, signal.SIGKILL)

    def send(self, run, number):
        run.send_signal(number)

    def released(self):
        """While this is open, a held run does not wait."""
        return (self.folder / "held").open("r+b", buffering=0)

    def wait_for(self, run, condition):
        while not condition():
            self.assertIsNone(run.poll())
            time.sleep(0.005)

    def has_printed(self, step):
        return (self.folder / "mdout").exists() and f"NSTEP ={step:9} " in self.read("mdout")

    def checkpoint_step(self):
        return NetCDF(self.folder / "restrt").values("mdgpu_run_step")[0]

    def assert_survives_kills_and_signals(self, *signals):
        self.prepare(cards=CARDS, **EVERYTHING | {"ig": -1, "ntpr": 1, "nstlim": 16, "ntwr": 6})
        flags = ("--resume", "--energy-log", "log.csv")
        with self.held(*flags) as run:  # before any restart is due
            self.wait_for(run, lambda: self.has_printed(1))
        self.assertEqual(self.checkpoint_step(), 0)
        for number in signals:
            step = int(self.checkpoint_step()) + 1
            self.edit("mdout", r"\Z", "half a li")
            with self.held(*flags) as run:
                self.wait_for(run, lambda: "half a li" not in self.read("mdout") and self.has_printed(step))  # noqa: B023
                self.send(run, number)
                with self.released():
                    said = run.communicate()[1]
                self.assertEqual(run.returncode, 75, said)
            self.assertNotIn("TIMINGS", self.read("mdout"))
        with self.held(*flags) as run:  # after frames and records that the checkpoint does not have
            step = int(self.checkpoint_step()) + 1
            self.wait_for(run, lambda: self.has_printed(step))
        (self.folder / "mdcrd").write_bytes((self.folder / "mdcrd").read_bytes() + b"half a frame")
        self.mdgpu(*flags)
        found = self.results()
        self.edit("mdin", "ig=-1", "ig=" + re.search(r"random seed to (\d+)", self.read("mdout"))[1])
        self.run_unbroken("-O", "--energy-log", "log.csv")
        self.assert_results(found)

    def run_unbroken(self, *flags):
        self.mdgpu(*flags)


class SameBits(Resumable):
    def test_every_output_under_ramps_steering_restraints_and_a_barostat(self):
        self.prepare(cards=CARDS, **EVERYTHING)
        self.assert_goes_on_from_every_step(9, "--energy-log", "log.csv")

    def test_ascii_files_and_the_weak_couplings(self):
        self.prepare("lone-pairs", nstlim=5, ntxo=1, ioutfm=0, ntt=1, ntp=1, taup=0.1, nscm=2, cut=7, ig=1)
        self.assert_goes_on_from_every_step(5)

    def test_a_system_with_no_box(self):
        self.prepare("gb-protein", nstlim=4, ntb=0, igb=8, ntt=2, vrand=2, nscm=3, ig=1)
        self.assert_goes_on_from_every_step(4)

    def test_a_minimisation(self):
        self.prepare(imin=1, maxcyc=12, ntwx=0, iwrap=1, cut=7, ntpr=5)
        self.assert_goes_on_from_every_step(12, "--energy-log", "log.csv")

    def test_a_run_that_fails_before_its_second_checkpoint_goes_on_from_step_0(self):
        for keywords in ({"imin": 1, "maxcyc": 3, "ntwx": 0}, {"imin": 1, "maxcyc": 1}, BAROSTAT | LANGEVIN):
            self.prepare(cut=7, **keywords)
            self.mdgpu()
            expected = self.take_results()
            self.mdgpu("--resume", "-inf", "/dev/full", status=1)
            self.assertIn("resuming after step", self.mdgpu("--resume").stderr)
            self.assert_results(expected)
            self.take_results()

    def test_a_restart_that_replaces_the_start_and_the_reference(self):
        for ntxo in (1, 2):
            self.prepare(cards=CARDS, **EVERYTHING | {"nstlim": 3, "ntxo": ntxo})
            flags = ("-O", "-c", "state", "-ref", "state", "-r", "state")
            self.assert_goes_on_from_every_step(
                3, *flags, before=lambda: shutil.copy(self.folder / "inpcrd", self.folder / "state")
            )
            self.assertIn("complete", self.mdgpu(*flags, "--resume").stderr)
            self.assertNotIn("complete", self.mdgpu(*flags, "--resume", "-o", "next").stderr)
            self.assertIn("TIMINGS", self.read("next"))
            self.take_results()

    def test_appending_to_an_earlier_run(self):
        self.prepare(nstlim=3, **LANGEVIN)
        flags = ("-A", "-c", "first")
        self.mdgpu("-r", "first")
        self.mdgpu(*flags)
        frames = self.take_results()["mdcrd"]
        self.mdgpu("-r", "first")
        with self.held(*flags, "--resume") as run:
            self.wait_for(run, lambda: self.read("mdout").count("NSTEP =        1 ") == 2)
        self.mdgpu(*flags, "--resume")
        self.assertEqual(self.results()["mdcrd"], frames)
        self.assertEqual(self.read("mdout").count("NSTEP =        1 "), 2)

    def test_kills_and_signals_with_a_drawn_seed(self):
        self.assert_survives_kills_and_signals(signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)

    def test_other_signals_stop_a_run_but_a_hang_up_under_nohup_does_not(self):
        for number, hang_up, status in (
            (signal.SIGHUP, signal.SIG_DFL, 75),
            (signal.SIGXCPU, signal.SIG_DFL, 75),
            (signal.SIGUSR2, signal.SIG_DFL, 75),
            (signal.SIGHUP, signal.SIG_IGN, 0),
        ):
            self.write_mdin(nstlim=6)
            (self.folder / "mdout").write_text("")
            with self.held("-O", hang_up=hang_up) as run:
                self.wait_for(run, lambda: self.has_printed(1))
                self.send(run, number)
                with self.released():
                    said = run.communicate()[1]
            self.assertEqual(run.returncode, status, said)

    def test_a_kill_between_the_last_step_and_the_closing_lines(self):
        for keywords in ({"ntpr": 0, **LANGEVIN}, {"imin": 1, "maxcyc": 1, "ntwx": 0}):
            self.prepare(nstlim=1, **keywords)
            self.mdgpu()
            expected = self.take_results()
            with self.held() as run:
                self.wait_for(run, (self.folder / "restrt").exists)
            self.assertNotIn("TIMINGS", self.read("mdout"))
            self.mdgpu("--resume")
            self.assert_results(expected)
            self.take_results()

    def test_a_full_disk(self):
        self.prepare(nstlim=9, ntwr=2, **LANGEVIN)
        self.mdgpu()
        expected = self.take_results()
        limit = len(expected["mdcrd"]) * 13 // 18  # in the seventh frame
        failed = subprocess.run(
            self.command(),
            **self.surroundings(),
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        self.assertEqual(failed.returncode, 1)
        self.assertRegex(failed.stderr, "mdcrd: cannot be written.*\nrestrt holds step 6; --resume")
        self.mdgpu("--resume")
        self.assert_results(expected)


class Decisions(Resumable):
    def test_a_complete_run_is_left_alone(self):
        for keywords in ({}, {"ntxo": 1}, {"imin": 1, "maxcyc": 2}):
            self.prepare(**keywords)
            self.mdgpu("-O")
            self.edit("mdout", r"\Z", "the epilogue of a batch script\n" * 50)
            before = self.outputs()
            for flags in ([], ["-O"], ["-A"]):
                self.assertIn("the run is complete", self.mdgpu("--resume", *flags).stderr)
            self.assertEqual(self.outputs(), before)
            self.take_results()

    def test_the_energy_log_of_another_kind_of_run_is_refused_every_time(self):
        self.mdgpu("--energy-log", "log.csv")
        self.write_mdin(imin=1, maxcyc=3)
        flags = ("-A", "--resume", "-o", "other", "-r", "minimum", "--energy-log", "log.csv")
        for _ in range(2):
            self.assertIn("columns of another kind of run", self.mdgpu(*flags, status=1).stderr)

    def test_the_clock_alone_brings_a_checkpoint(self):
        for ntxo, name in ((1, "restrt.checkpoint"), (2, "restrt")):
            self.prepare(nstlim=3, ntwr=10**6, ntxo=ntxo)
            with self.held("-O", "--checkpoint-minutes", "0") as run:
                self.wait_for(run, (self.folder / name).exists)
            self.assertIn(
                "would resume after step 1", self.mdgpu("--resume", "--check", "-p", "prmtop").stdout
            )
            self.assertIn("resuming after step 1", self.mdgpu("--resume").stderr)
            self.take_results()

    def test_outputs_are_overwritten_unasked_only_if_they_hold_no_step(self):
        self.mdgpu(*ONE_STEP, status=75)
        for flags in ([], ["-O"]):
            whole = (self.folder / "restrt").read_bytes()
            (self.folder / "restrt").write_bytes(b"")
            self.assert_refused("restrt: is not a checkpoint, but mdout is the log", "--resume", *flags)
            (self.folder / "restrt").write_bytes(whole)
        self.assert_refused("mistyped: does not exist, but mdout is the log", "--resume", "-r", "mistyped")
        for flag, name in (("-O", "mistyped"), ("-A", "mistyped"), ("-O", "inpcrd")):
            self.assert_refused(f"{name}: .*an unfinished run with -r restrt", "--resume", flag, "-r", name)
        (self.folder / "restrt").unlink()
        self.edit("mdout", r"(?s) NSTEP.*", "")
        self.assert_refused("restrt: does not exist", "--resume")  # The trajectory shows it.
        (self.folder / "mdcrd").write_bytes(b"")
        self.mdgpu("--resume")
        self.assert_refused(
            "restrt: is the end of a complete run, but other is not", "--resume", "-o", "other"
        )
        (self.folder / "restrt").unlink()
        self.assert_refused("mdout: exists already", "--resume")

    def test_a_run_that_was_killed_before_any_checkpoint_starts_afresh(self):
        with self.held("-O") as run:
            self.wait_for(run, lambda: self.has_printed(1))
        self.mdgpu("-O", "--resume")

    def test_a_run_that_was_begun_again_is_not_taken_for_complete(self):
        self.prepare(**LANGEVIN)
        self.mdgpu()
        expected = self.results()
        with self.held("-O") as run:
            self.wait_for(run, lambda: self.has_printed(1) and "TIMINGS" not in self.read("mdout"))
        self.mdgpu("-O", "--resume")
        self.assert_results(expected)

    def test_a_chain_that_appends_is_given_again_from_the_top(self):
        self.prepare(nstlim=3, **LANGEVIN | {"ig": -1})
        one, two = ("-A", "--resume", "-r", "first"), ("-A", "--resume", "-c", "first", "-r", "second")
        self.mdgpu(*one)
        self.mdgpu(*two, *ONE_STEP, status=75)
        self.assertIn("the run is complete", self.mdgpu(*one).stderr)
        self.assertIn("resuming after step 1", self.mdgpu(*two).stderr)
        self.assertEqual(NetCDF(self.folder / "mdcrd").frames, 6)

    def test_what_a_later_run_has_appended_is_not_cut_off(self):
        self.mdgpu("-A", *ONE_STEP, status=75)
        self.assertIn(
            "restrt: holds step 1 of a run that did not",
            self.mdgpu("-A", "-c", "restrt", "-r", "next").stderr,
        )
        self.assert_refused(".*\nmdout: a later run, with -r next, has added", "-A", "--resume")
        self.mdgpu("-A")
        self.assertEqual(NetCDF(self.folder / "mdcrd").frames, 5)

    def test_step_0_of_a_failed_stage_does_not_pass_for_its_result(self):
        self.write_mdin(**UNSTABLE)
        shutil.copy(self.folder / "inpcrd", self.folder / "state")
        for flags in (("-r", "heated"), ("-c", "state", "-r", "state", "-o", "other")):
            self.assertIn("holds step 0", self.mdgpu("-O", "--resume", *flags, status=1).stderr)
        self.write_mdin(ig=1, ntr=1, restraint_wt=1, restraintmask="':1'")
        for flags in (("-c", "heated", "-ref", "inpcrd"), ("-ref", "heated")):
            self.assert_refused("heated: holds only step 0", "-O", *flags)
        # Where it has replaced the start, a retry still has that.
        self.mdgpu("-O", "-ref", "inpcrd")
        self.mdgpu("-O", "-ref", "inpcrd", "-c", "state", "-r", "state")
        self.assertEqual(self.state_in("state"), self.state_in("restrt"))

    def assert_edit_is_refused(self, name, pattern, replacement, words):
        original = (self.folder / name).read_bytes()
        self.edit(name, pattern, replacement)
        self.assert_refused(f"--resume needs .*\n(.*\n)*{words}", "--resume", "-O")
        (self.folder / name).write_bytes(original)

    def test_any_change_of_physics_is_refused(self):
        self.prepare(cards=CARDS, **EVERYTHING)
        self.mdgpu(*ONE_STEP, status=75)
        for case in (
            ("mdin", "gamma_ln=5", "gamma_ln=6", r"mdin:\d+: gamma_ln is 6, but was 5"),
            ("mdin", "nstlim=9", "nstlim=10", r"mdin:\d+: nstlim is 10, but was 9"),
            ("mdin", "iwrap=1,", "", "mdin: iwrap is 0, but was 1"),
            (
                "mdin",
                "ig=11",
                "ig=12, ntxo=1",
                r"mdin:\d+: ntxo is 1, but was 2\n.*ig is 12, but the seed was 11",
            ),
            ("mdin", "@6", "@7", ".*restraintmask is ':2<@7', but was ':2<@6'"),
            ("mdin", "value2=400", "value2=401", "mdin: the &wt or GROUP cards have changed"),
            ("disang", "rk2=20", "rk2=21", ".*the DISANG restraints have changed"),
            ("prmtop", r"(FLAG CHARGE.*\n.*\n .)\d", r"\g<1>9", "prmtop: the topology has changed"),
            ("inpcrd", r"(\n.*\n.{11})\d", r"\g<1> ", "inpcrd: the starting coordinates have changed"),
            ("refc", r"(\n.*\n.{11})\d", r"\g<1> ", "refc: the reference coordinates have changed"),
            ("mdout", "NSTEP =", "NSTEP:=", r"mdout: -o no longer holds the \d+ bytes that it had at step 1"),
        ):
            with self.subTest(case):
                self.assert_edit_is_refused(*case)
        self.assert_refused(".*\nother: -x no longer holds", "--resume", "-x", "other")
        (self.folder / "precious").write_text("kept")
        self.assert_refused(".*\nprecious: --energy-log is new", "--resume", "--energy-log", "precious")

        self.edit("mdin", "(?s)gamma_ln=5(.*)ntwr=-4", r"GAMMA_LN = 5.d0 ! respelt\1ntwr=7")
        (self.folder / "prmtop").write_text(self.read("prmtop"), newline="\r\n")
        self.mdgpu("--resume")
        self.assert_edit_is_refused("mdin", "nstlim=9", "nstlim=10", ".*nstlim is 10, but was 9")

    def test_a_restart_that_cannot_be_resumed_is_not_overwritten(self):
        self.mdgpu(*ONE_STEP, status=75)
        whole = (self.folder / "restrt").read_bytes()
        middle = len(whole) // 4
        for content, words in (
            (whole[:middle], "truncated"),
            (whole[:middle] + bytes(16) + whole[middle + 16 :], "edited by another program"),
            ((CONFORMANCE.parent / "io" / "restart-format-1.ncrst").read_bytes(), "older mdgpu"),
        ):
            (self.folder / "restrt").write_bytes(content)
            self.assert_refused(words, "--resume", "-O")
        self.assert_refused("cannot keep a checkpoint", "--resume", "-O", "-r", os.devnull)

    def test_a_stored_checkpoint_of_each_format_version_goes_on(self):
        stored = CONFORMANCE.parent
        shutil.copy(stored / "engine" / "checkpoint-format-2.ncrst", self.folder / "restrt")
        self.write_mdin(**STORED_RUN)
        flags = ["-p", stored / "fuzz/seeds/parm7/capped-water.parm7", "-o", "stdout"]
        flags += ["-c", stored / "fuzz/seeds/rst7/capped-water.rst7"]
        resumed = self.mdgpu(*flags, "--resume")
        self.assertIn("resuming after step 3 of 6", resumed.stderr)
        summaries = [
            re.findall(r"-?\d+\.?\d*", re.search(r"(?s)A V E R A G E S.*?(?=\n\||TIMINGS)", run.stdout)[0])
            for run in (resumed, self.mdgpu(*flags, "-O", "--fresh"))
        ]
        for found, expected in zip(*summaries, strict=True):  # Another processor rounds otherwise.
            self.assertAlmostEqual(float(found), float(expected), delta=0.02)

    def test_two_runs_may_share_only_mdinfo(self):
        own = {"-o": "out2", "-r": "restart2", "-x": "frames2"}
        (self.folder / "link").symlink_to("restrt")
        with self.held() as run:
            self.wait_for(run, lambda: self.has_printed(1))
            before = set(self.folder.iterdir()), self.read("mdout")
            for flag, name in (
                ("-o", "mdout"),
                ("-r", "restrt"),
                ("-r", "link"),
                ("-x", "mdcrd"),
                ("-r", "mdcrd"),
            ):
                flags = [word for pair in (own | {flag: name}).items() for word in pair]
                self.assertIn(f"{name}: another run is writing", self.mdgpu("-O", *flags, status=1).stderr)
            self.assertEqual((set(self.folder.iterdir()), self.read("mdout")), before)
            with self.released():
                self.mdgpu(*[word for pair in own.items() for word in pair], "-inf", "held")
                self.assertEqual(run.wait(), 0)


class SameCommand(Resumable):
    """Amber's usual command, with -O and no --resume."""

    def assert_goes_on(self, *flags, before=lambda: None):
        before()
        self.mdgpu(*flags)
        expected = self.take_results()
        before()
        self.assertIn("the same command goes on", self.mdgpu(*flags, *ONE_STEP, status=75).stderr)
        self.mdgpu(*flags, *ONE_STEP, status=75)
        self.assertIn("resuming after step 2", self.mdgpu(*flags).stderr)
        self.assertIn("Resumed after step 2", self.read("mdout"))
        self.assert_results(expected)
        self.take_results()

    def assert_starts_afresh(self, words, *flags):
        said = self.mdgpu("-O", *flags, *ONE_STEP, status=75).stderr
        self.assertRegex(said, f"(?s){words}.*stopped by --max-hours after step 1 ")
        self.assertNotIn("resuming", said)

    def test_goes_on_after_a_stop(self):
        self.prepare(cards=CARDS, **EVERYTHING | {"nstlim": 4})
        self.assert_goes_on("-O")
        self.assert_goes_on("-A")
        self.prepare(imin=1, maxcyc=4, ntwx=0, cut=7)
        self.assert_goes_on("-O")

    def test_goes_on_where_the_restart_replaces_the_start(self):
        flags = ("-O", "-c", "state", "-r", "state")
        for ntxo in (1, 2):
            self.prepare(nstlim=4, ntxo=ntxo, **LANGEVIN)
            self.assert_goes_on(
                *flags, before=lambda: shutil.copy(self.folder / "inpcrd", self.folder / "state")
            )
            # New outputs make a new run, from where the last one stopped.
            shutil.copy(self.folder / "inpcrd", self.folder / "state")
            self.mdgpu(*flags, *ONE_STEP, status=75)
            self.assert_starts_afresh("next: -o no longer holds", *flags, "-o", "next")
            self.assertIn("input coords =     1.302 ps", self.read("next"))
            # So does another start in the same file.
            shutil.copy(self.folder / "inpcrd", self.folder / "state")
            self.assert_starts_afresh("", *flags, "-o", "next")
            self.assertIn("input coords =     1.300 ps", self.read("next"))
            for name in self.outputs().keys() - INPUTS:
                (self.folder / name).unlink()

    def test_goes_on_after_a_kill_with_the_seed_that_it_drew(self):
        self.prepare(nstlim=4, ntwr=1, **LANGEVIN | {"ig": -1})
        with self.held("-O") as run:
            self.wait_for(run, (self.folder / "restrt").exists)
        self.assertIn("resuming after step 1", self.mdgpu("-O").stderr)
        found = self.results()
        self.edit("mdin", "ig=-1", "ig=" + re.search(r"random seed to (\d+)", self.read("mdout"))[1])
        self.assertNotIn("resuming", self.mdgpu("-O").stderr)  # since that run has finished
        self.assert_results(found)

    def test_starts_afresh_and_says_why(self):
        self.prepare(nstlim=4, **LANGEVIN)
        self.assert_starts_afresh("", "-x", os.devnull)
        self.assert_starts_afresh("starting afresh, not from step 1 in restrt: mdcrd: -x is new")
        self.assert_starts_afresh("", "--fresh")
        self.assert_refused("--fresh: contradicts --resume", "-O", "--fresh", "--resume")
        for name, pattern, replacement, words in (
            ("mdin", "gamma_ln=5", "gamma_ln=6", "gamma_ln is 6, but was 5"),
            ("mdin", "ig=11", "ig=-1", "ig is -1, but the seed was 11"),
            ("inpcrd", r"(\n.*\n.{11})\d", r"\g<1> ", "the starting coordinates have changed"),
        ):
            self.edit(name, pattern, replacement)
            self.assert_starts_afresh(words)
            self.assertIn(words, self.read("mdout"))
        for name, words in (("mdcrd", "-x no longer"), ("mdout", "-o no longer"), ("restrt", "")):
            os.truncate(self.folder / name, 2000)
            self.assert_starts_afresh(words)

    def test_a_retry_after_a_blow_up_draws_a_new_seed(self):
        self.write_mdin(**UNSTABLE | LANGEVIN | {"ig": -1, "ntwr": 1})
        first, again = (self.mdgpu("-O", "-o", "stdout", status=1) for _ in range(2))
        self.assertRegex(again.stderr, r"starting afresh, not from step [1-9].*: that run blew up")
        seeds = {re.search(r"random seed to (\d+)", run.stdout)[1] for run in (first, again)}
        self.assertEqual(len(seeds), 2)
        self.mdgpu("-O", "-o", "stdout", *ONE_STEP, status=75)
        self.assertIn("resuming", self.mdgpu("-O", "-o", "stdout", *ONE_STEP, status=75).stderr)


class OnEmulatedGpu(Resumable):
    visible_devices = "0"

    def test_a_run_goes_on_with_the_same_bits(self):
        self.prepare(cards=CARDS, **EVERYTHING | {"nstlim": 3, "cut": 6, "ntwr": -1})
        self.mdgpu()
        expected = self.take_results()
        self.mdgpu(*ONE_STEP, status=75)
        self.assert_refused("the GPU is out of memory; ", "--resume", SIMT_MEMORY_MIB="1")
        self.mdgpu("--resume")
        self.assert_results(expected)


class OnRanks(Resumable):
    """The program is mdgpu.mpi. An unbroken run has another number of ranks."""

    ranks = 2

    def command(self, *flags):
        return [*MPIRUN, "-np", str(self.ranks), *super().command(*flags)]

    def send(self, run, number):
        """Straight to the ranks, as srun does, so that the signal is there when this returns."""
        lists = Path(f"/proc/{run.pid}/task").glob("*/children") if run.poll() is None else ()
        for rank in " ".join(path.read_text() for path in lists).split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(rank), number)

    def run_unbroken(self, *flags):
        self.ranks = 1
        self.mdgpu(*flags)

    def test_kills_and_signals_with_a_drawn_seed(self):
        self.assert_survives_kills_and_signals(signal.SIGUSR1)
        self.ranks = 2
        self.assertEqual(self.mdgpu("--resume").stderr.count("the run is complete"), 1)
        self.edit("mdin", "gamma_ln=5", "gamma_ln=6")
        self.assert_refused(".*\n.*gamma_ln is 6", "--resume")

    def test_a_minimisation_goes_on_with_more_ranks(self):
        self.prepare(imin=1, maxcyc=6, ntwx=0, cut=7)
        for _ in range(3):
            self.mdgpu("--resume", *ONE_STEP, status=75)
        self.ranks = 3
        self.assertIn("resuming after step 3", self.mdgpu("-O").stderr)
        found = self.take_results()
        self.run_unbroken()
        self.assert_results(found)

    def test_a_blow_up_leaves_the_last_good_coordinates(self):
        self.assert_blow_up_is_explained()


if __name__ == "__main__":
    unittest.main()
