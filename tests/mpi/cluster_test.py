"""File systems, batch logs and launchers, through mocks. Usage: cluster_test.py PROGRAM [unittest's flags]

slurm_test.py has the tests under a real Slurm.
"""

import os
import signal
import subprocess
import time
import unittest

from support import BUILD, LANGEVIN, ROOT, MpiJob, NetCDF

SHORT = LANGEVIN | {"igb": 5, "nstlim": 4, "ntpr": 1, "ntwx": 1, "ntwr": 2}
ONE_STEP = "--max-hours 1e-12"
OWN_OUTPUTS = {"-o": "own.out", "-r": "own.rst", "-x": "own.nc"}


class Cluster(MpiJob):
    def setUp(self):
        super().setUp()
        self.prepare("gb-rna", **SHORT)

    def shell(self, command, status=0, **variables):
        """Returns what it printed. The programs are on PATH, after any that the test has written."""
        path = f"{self.folder}:{BUILD}:{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env=os.environ | {"PATH": path, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def wait_for(self, run, name):
        while not (self.folder / name).exists():
            self.assertIsNone(run.poll())
            time.sleep(0.01)

    def hidden_files(self):
        return sorted(self.folder.glob(".*"))


def mock(**settings):
    library = {"LD_PRELOAD": BUILD / "tests/mpi/libfile_system_mock.so"}
    return library | {f"MOCK_{name.upper()}": value for name, value in settings.items()}


class FileSystems(Cluster):
    def start_endless(self, **settings):
        """Returns once it has written its one checkpoint, and so has opened its outputs a second time."""
        self.write_mdin(**SHORT | {"nstlim": 10**9, "ntpr": 100, "ntwx": 100, "ntwr": 10**9})
        for name in ("restrt", "mdout", "mdcrd", "mdinfo"):
            (self.folder / name).unlink(missing_ok=True)
        run = self.start(0, "--resume", **mock(**settings))
        self.wait_for(run, "mdinfo")
        return run

    def assert_is_refused(self, flag, name, **settings):
        flags = [word for pair in (OWN_OUTPUTS | {flag: name}).items() for word in pair]
        said = self.run_on(0, *flags, *ONE_STEP.split(), status=1, **mock(**settings))
        self.assertRegex(said, f"{name}: another run.* is writing")
        return said

    def age_lock_files(self):
        for path in self.hidden_files():
            os.utime(path, (time.time() - 60,) * 2)

    def test_two_runs_never_write_one_file(self):
        for locks in ("gpfs", "smb", "none"):
            with self.subTest(locks):
                run = self.start_endless(locks=locks)
                for flag, name in (("-o", "mdout"), ("-r", "restrt"), ("-x", "mdcrd")):
                    self.assert_is_refused(flag, name, locks=locks)
                run.terminate()
                self.finish(run, 75)
                self.assertEqual(self.hidden_files(), [])

    def test_a_run_on_an_smb_share_goes_on_from_its_checkpoint(self):
        self.run_on(0)
        expected = self.results()
        for name in expected:
            (self.folder / name).unlink()
        self.run_on(0, *ONE_STEP.split(), status=75, **mock(locks="smb"))
        self.run_on(0, "--resume", **mock(locks="smb"))
        self.assert_same_bits(expected)

    def test_without_locks_a_killed_run_keeps_no_other_out(self):
        for host in ("node1", "node2"):
            with self.subTest(host):
                run = self.start_endless(locks="none", host="node1")
                run.kill()
                run.wait()
                holders = [path.read_text().split()[:2] for path in self.hidden_files()]
                self.assertEqual(holders.count(["node1", str(run.pid)]), 3)
                if host == "node2":
                    self.age_lock_files()
                said = self.run_on(
                    0, "--resume", *ONE_STEP.split(), status=75, **mock(locks="none", host=host)
                )
                self.assertIn("resuming after step", said)
                self.assertEqual(self.hidden_files(), [])

    def test_without_locks_a_run_on_another_host_is_left_alone_unless_it_stands_still(self):
        run = self.start_endless(locks="none", host="node1")
        said = self.assert_is_refused("-x", "mdcrd", locks="none", host="node2")
        self.assertIn(f"process {run.pid} on node1", said)
        self.addCleanup(run.kill)
        run.send_signal(signal.SIGSTOP)
        os.waitpid(run.pid, os.WUNTRACED)
        self.age_lock_files()
        self.assert_is_refused("-x", "mdcrd", locks="none", host="node1")
        (self.folder / "mdinfo").unlink()
        second = self.start(0, "--resume", **mock(locks="none", host="node2"))
        self.wait_for(second, "mdinfo")
        run.send_signal(signal.SIGCONT)
        self.assertIn("another run has taken this file over", self.finish(run, 1))

    def test_the_folder_is_synced_after_each_restart(self):
        self.run_on(0, **mock(trace="trace"))
        calls = self.read("trace").splitlines()
        following = [calls[k + 1] for k, call in enumerate(calls) if call == "rename restrt"]
        self.assertEqual(set(following), {f"fsync {self.folder.name}"})

    def test_what_a_kill_leaves_hidden_goes_with_the_next_run(self):
        self.write_mdin(**SHORT | {"ntwr": -2})
        for locks in ("", "gpfs"):
            for name in ("mdinfo", "restrt_2", "restrt"):
                with self.subTest(locks=locks, name=name):
                    for _ in range(2):
                        self.run_on(0, status=-signal.SIGKILL, **mock(locks=locks, kill=name))
                    self.assertEqual([path.suffix for path in self.hidden_files()].count(".tmp"), 1)
                    self.run_on(0, **mock(locks=locks))
                    self.assertEqual(self.hidden_files(), [])


class BatchLogs(Cluster):
    def test_a_descriptor_as_an_output_adds_to_the_log(self):
        (self.folder / "link").symlink_to("/dev/stdout")
        self.write_mdin(**SHORT | {"ntwe": 1, "ntwx": 0})
        for flags, words in (
            ("-o /dev/stdout -inf /dev/stdout", "5.  TIMINGS"),
            ("-o stdout -e /dev/stderr", "L0 "),
            ("-o link --energy-log /dev/fd/7", "NSTEP,"),
            ("-inf /proc/self/fd/1", "NSTEP ="),
        ):
            for redirection in (">", ">>"):
                with self.subTest(flags, redirection=redirection):
                    self.shell("rm -f job.log mdout mden restrt")
                    self.shell(f"(echo before; mdgpu {flags} && echo after) {redirection}job.log 2>&1 7>&1")
                    self.assertRegex(self.read("job.log"), rf"(?s)\Abefore\n.*{words}.*\nafter\n\Z")

    def test_another_process_may_own_the_descriptor(self):
        self.shell("exec 7>>job.log; echo before >&7; mdgpu -o /proc/$$/fd/7 7>&-; echo after >&7")
        self.assertRegex(self.read("job.log"), r"(?s)\Abefore\n.*5\.  TIMINGS.*\nafter\n\Z")

    def test_a_resumed_run_does_not_cut_the_log(self):
        self.shell(f"mdgpu -o /dev/stdout {ONE_STEP} >>job.log; echo between >>job.log")
        self.shell("mdgpu -o /dev/stdout --resume >>job.log")
        self.assertRegex(self.read("job.log"), r"(?s)stopped.*\nbetween\n.*Resumed after step 1.*TIMINGS")

    def test_replicas_may_share_the_log(self):
        self.shell("mdgpu --replicas 2 -o /dev/stdout >>job.log")
        self.assertEqual(self.read("job.log").count("5.  TIMINGS"), 2)

    def test_what_cannot_go_to_a_descriptor_is_refused(self):
        (self.folder / "job.log").write_text("before\n")
        self.assertIn("NetCDF header", self.shell("mdgpu -O -x /dev/stdout >>job.log", status=1))
        for redirection in ("3>&-", "3<job.log"):
            self.assertIn(
                "not open for writing", self.shell(f"mdgpu -O -o /dev/fd/3 {redirection}", status=1)
            )
        self.assertEqual(self.read("job.log"), "before\n")


class Launchers(Cluster):
    def write_program(self, name, body):
        (self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.folder / name).chmod(0o755)

    def test_tasks_that_mpi_has_not_joined_are_told_the_remedy(self):
        self.assertIn("--mpi=pmix", self.run_on(1, SLURM_STEP_NUM_TASKS=2))
        self.assertIn("5.  TIMINGS", self.read("mdout"))
        self.assertNotIn("--mpi=pmix", self.run_on(2, SLURM_STEP_NUM_TASKS=2))

    def test_a_checkpoint_comes_a_minute_before_the_time_limit(self):
        self.write_mdin(**SHORT | {"nstlim": 10**9, "ntpr": 0, "ntwx": 0, "ntwr": 10**9})
        for lead in (
            2,
            20,
        ):  # The second serves on a host so busy that the run starts too late for the first.
            end = int(time.time()) + 60 + lead
            run = self.start(0, SLURM_JOB_END_TIME=end)
            while time.time() < end - 50 and not (self.folder / "restrt").exists():
                time.sleep(0.01)
            self.assertIsNone(run.poll())
            run.kill()
            run.wait()
            if (self.folder / "restrt").exists():
                break
        self.assertGreater(NetCDF(self.folder / "restrt").values("mdgpu_step")[0], 0)

    def test_the_long_run_script_requeues_until_the_run_is_complete(self):
        self.write_program("scontrol", 'echo "$@" >>queue')
        self.write_program("srun", 'exec "$@"')
        self.write_program("mpiexec", '"$@"; [ $? != 1 ]')  # It loses status 75, as MPICH's may.
        for command, status in (
            (f"mdgpu {ONE_STEP}", 75),
            ("mdgpu -p absent", 1),
            (f"mpiexec mdgpu {ONE_STEP}", 75),
            ("mpiexec mdgpu", 0),
            ("mdgpu", 0),
        ):
            self.shell(f"'{ROOT}/tools/long-run.sh' {command} -o 'a log'", status, SLURM_JOB_ID="7")
        self.assertEqual(self.read("queue"), "requeue 7\n" * 2)
        self.assertIn("TIMINGS", self.read("a log"))

    def test_the_long_run_script_requeues_while_any_replica_is_unfinished(self):
        self.write_program("scontrol", 'echo "$@" >>queue')
        self.write_program("srun", '"$@"; true')
        self.shell("sed s/nstlim=4/nstlim=1/ mdin >brief; printf -- '-i brief\\n-i mdin\\n' >groups")
        for flags, status in ((ONE_STEP, 75), ("", 0)):
            self.shell(
                f"'{ROOT}/tools/long-run.sh' mdgpu -groupfile groups {flags}", status, SLURM_JOB_ID="7"
            )
        self.assertEqual(self.read("queue"), "requeue 7\n")


if __name__ == "__main__":
    unittest.main()
