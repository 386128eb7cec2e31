"""Job scripts under the Slurm of scripts/slurm. Usage: slurm_test.py PROGRAM [unittest's arguments]

A job with a limit of two minutes gets the signal of `--signal=...@120` when Slurm next looks at time limits,
which it does every 30 s.
"""

import os
import re
import shlex
import subprocess
import textwrap
import time
import unittest

from support import BUILD, LANGEVIN, MONTE_CARLO, ROOT, MpiJob, NetCDF

DYNAMICS = LANGEVIN | MONTE_CARLO | {"cut": 6, "ntpr": 100, "ntwx": 100, "ntwr": 10**9}
LONG_RUN = ROOT / "tools/long-run.sh"
ENVIRONMENT = os.environ | {
    "PATH": f"{BUILD}:{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # The nodes are one host, whose shared memory and cores all ranks would claim.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


class UnderSlurm(MpiJob):
    def call(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def submit(self, *words):
        """Returns scontrol's fields once the job has ended for good. Its log is job.log."""
        job = self.call("sbatch", "--parsable", "--output=job.log", *words).strip()
        while self.call("squeue", "--noheader", "--jobs", job):
            time.sleep(1)
        return dict(re.findall(r"(\w+)=(\S*)", self.call("scontrol", "show", "job", job)))

    def submit_command(self, command, *options):
        return self.submit(*options, "--wrap", command)

    def assert_ended(self, job, status):
        self.assertEqual(job["ExitCode"], f"{status}:0", self.read("job.log"))


class LongRun(UnderSlurm):
    def assert_requeues_to_the_bits_of_an_unbroken_run(self, options, program):
        # The unbroken run sets the length: more than the job can do before its first signal.
        self.prepare("hexamer", **DYNAMICS | {"nstlim": 10**9})
        self.run_on(0, "--max-hours", 3 / 3600, status=75)
        steps = 14 * int(NetCDF(self.folder / "restrt").values("mdgpu_step")[0])
        for name in ("restrt", "mdout", "mdcrd"):
            (self.folder / name).unlink()
        self.write_mdin(**DYNAMICS | {"nstlim": steps})
        job = self.submit("--time=2", *options.split(), LONG_RUN, *program.split())
        self.assert_ended(job, 0)
        self.assertGreater(int(job["Restarts"]), 0)
        self.assertEqual(job["NumNodes"], "1")
        stops = re.findall(r"stopped on request after step (\d+)", self.read("job.log"))
        print(f"{steps} steps, with {job['Restarts']} requeues and stops after {stops}", flush=True)
        self.assertNotEqual(stops, [])
        found = self.results()
        self.run_on(0)
        self.assert_same_bits(found)

    def test_one_process(self):
        self.assert_requeues_to_the_bits_of_an_unbroken_run("", "mdgpu")

    def test_ranks_under_srun(self):
        self.assert_requeues_to_the_bits_of_an_unbroken_run(
            "--ntasks=2 --gres=gpu:2", "srun --mpi=pmix mdgpu.mpi"
        )

    def test_ranks_under_mpirun(self):
        self.assert_requeues_to_the_bits_of_an_unbroken_run(
            "--ntasks=2 --gres=gpu:2", "mpirun --bind-to none mdgpu.mpi"
        )

    def test_a_failure_ends_the_job(self):
        self.prepare("hexamer", **DYNAMICS | {"nstlim": 100, "temp0": 1e8})
        job = self.submit(LONG_RUN, "mdgpu")
        self.assert_ended(job, 1)
        self.assertEqual(job["Restarts"], "0")

    def test_tasks_get_the_cpus_of_the_job(self):
        (self.folder / "program").write_text('#!/bin/sh\nscontrol show step "$SLURM_JOB_ID.0"; exit 1\n')
        (self.folder / "program").chmod(0o755)
        self.submit("--cpus-per-task=5", LONG_RUN, "./program")
        self.assertIn("CPUs=5", self.read("job.log"))


class Manual(UnderSlurm):
    def test_each_script_stops_with_a_checkpoint_before_the_time_limit(self):
        scripts = re.findall(
            r"(?m)^    #!/bin/bash\n(?:    .*\n)+", (ROOT / "docs/several-gpus.md").read_text()
        )
        self.assertEqual(len(scripts), 4)
        self.prepare("hexamer", **DYNAMICS | {"nstlim": 10**9})
        for default, name in (("mdin", "prod.in"), ("prmtop", "sys.parm7"), ("inpcrd", "sys.rst7")):
            (self.folder / default).rename(self.folder / name)
        for script in map(textwrap.dedent, scripts):
            with self.subTest(script):
                (self.folder / "script").write_text(script)
                ranks = 2 * int(re.search(r"--nodes=(\d+)", script)[1])
                # With this limit the signal comes after 60 to 90 s, which leaves time for --check-links.
                limit = "--time=3:30" if "--check-links" in script else "--time=3"
                self.assert_ended(self.submit(limit, "--ntasks-per-node=2", "script"), 75)
                self.assertIn(f"Running on {ranks} ranks", self.read("mdout"))
                step = re.search(r"stopped on request after step (\d+)", self.read("job.log"))[1]
                self.assertEqual(NetCDF(self.folder / "prod.ncrst").values("mdgpu_run_step"), [int(step)])
                for name in ("prod.ncrst", "mdout", "mdcrd"):
                    (self.folder / name).unlink()


class Tasks(UnderSlurm):
    def test_tasks_that_share_no_world_name_the_remedy(self):
        # Open MPI 4 refuses to start without PMIx, so it is kept from seeing Slurm. Other MPIs start so.
        self.prepare("hexamer", **DYNAMICS | {"nstlim": 10**9})
        hide = "env -u SLURM_JOBID -u SLURM_JOB_ID -u SLURM_NODELIST"
        job = self.submit_command(f"srun --mpi=none {hide} mdgpu.mpi --max-hours 0.002", "--ntasks=2")
        self.assert_ended(job, 75)
        log = self.read("job.log")
        self.assertEqual(len(re.findall("srun has started 2 tasks.*--mpi=pmix", log)), 2, log)
        self.assertRegex(log, "error: .*another run is writing.*--mpi=pmix")

    def test_a_task_farm_runs(self):
        self.prepare("hexamer", **DYNAMICS | {"nstlim": 10})
        task = shlex.quote("exec mdgpu -suffix $SLURM_PROCID")
        self.assert_ended(self.submit_command(f"srun sh -c {task}", "--ntasks=2"), 0)
        for task in range(2):
            self.assertIn("5.  TIMINGS", self.read(f"mdout.{task}"))


if __name__ == "__main__":
    unittest.main()
