"""mdgpu.mpi as users run it. Usage: command_test.py PROGRAM [unittest's arguments]"""

import os
import re
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import BERENDSEN, BUILD, LANGEVIN, MONTE_CARLO, TCP, MpiJob, NetCDF

ACCOUNT_ROW = r"(?m)^\| +(\d+) +(\d+) +(\d+)(?: +[\d.]+){6} +([\d.]+) to ([\d.]+)$"
IS_OPEN_MPI_4 = ") 4." in subprocess.check_output(["mpirun", "--version"], text=True)
OUTPUTS = {"ntpr": 10, "ntwx": 20, "ntwf": 20}

# With vrand, therm_par and mcbarint such that each acts within a few steps.
COUPLINGS = (
    {"ntt": 2, "vrand": 3, "ntp": 1, "cards": "&ewald netfrc=0 /\n"},
    {"ntt": 11, "ntp": 2},
    {"ischeme": 1, "ithermostat": 1, "therm_par": 5, "ntp": 3, "csurften": 3, "gamma_ten": 10},
    {"ischeme": 1, "ithermostat": 2, "therm_par": 100, "ntp": 2, "baroscalingdir": 3},
)


def check_couplings(job, *flags, ranks, steps, **options):
    job.prepare()
    for coupling in COUPLINGS:
        with job.subTest(coupling):
            job.write_mdin(nstlim=steps, ntpr=2, cut=6, barostat=2, mcbarint=2, **coupling)
            job.run_on(0, **options)
            alone = job.results()
            job.assertRegex(job.read("mdout"), r"MC Barostat: +[1-9]\d* changes successful")
            job.run_on(ranks, *flags, **options)
            job.assert_same_bits(alone)


class SameBits(MpiJob):
    def test_dhfr(self):
        self.prepare("dhfr", nstlim=200, ntpr=50, ntwx=100, **LANGEVIN, **MONTE_CARLO | {"mcbarint": 25})
        self.run_on(0)
        alone = self.results()
        self.assertRegex(self.read("mdout"), r"MC Barostat: +[1-7] changes successful")
        for ranks, pme_ranks in ((2, 2), (3, 1), (4, 3), (8, 8)):
            with self.subTest(ranks):
                self.run_on(ranks, "--pme-ranks", pme_ranks)
                self.assert_same_bits(alone)

    def test_an_octahedron_under_berendsen_while_atoms_migrate_and_boundaries_move(self):
        self.prepare("opc-octahedron", nstlim=400, iwrap=1, **OUTPUTS, **BERENDSEN)
        self.run_on(0)
        alone = self.results()
        for ranks, flags in ((1, []), (3, ["--threads", 2]), (4, ["--domains", "1x2x2"])):
            with self.subTest(ranks):
                self.run_on(ranks, *flags)
                self.assert_same_bits(alone)
        rows = re.findall(ACCOUNT_ROW, self.read("mdout"))
        self.assertEqual([row[0] for row in rows], ["0", "1", "2", "3"])
        self.assertTrue(any(row[3] != row[4] for row in rows))
        self.assertRegex(
            self.read("mdout"), r"\| Halo: .*; \d{3,} groups changed rank\n\| Migrations: one in "
        )

    def test_the_other_thermostats_and_volume_moves(self):
        check_couplings(self, ranks=3, steps=40)

    def test_a_restart_from_three_ranks_continues_on_two(self):
        self.prepare(nstlim=60, **LANGEVIN, **MONTE_CARLO)
        self.run_on(0, "-r", "whole")
        self.write_mdin(nstlim=27, **LANGEVIN, **MONTE_CARLO)
        self.run_on(3, "-r", "part")
        self.write_mdin(nstlim=33, **LANGEVIN, **MONTE_CARLO)
        self.run_on(2, "-c", "part")
        parts, whole = (NetCDF(self.folder / name) for name in ("restrt", "whole"))
        for name in (
            "coordinates",
            "velocities",
            "cell_lengths",
            "time",
            "mdgpu_step",
            "mdgpu_barostat_successes",
        ):
            self.assertEqual(parts.values(name), whole.values(name))

    def test_restraints_that_span_the_domains(self):
        cards = "&wt type='DUMPFREQ', istep1=4 /\n&wt type='END' /\nDISANG=disang\nDUMPAVE=dump\n"
        tethers = {"ntr": 1, "restraint_wt": 2, "restraintmask": "'@CA | :500-510'"}
        self.prepare(
            cards=cards, nstlim=40, nmropt=1, efz=0.5, **tethers, **OUTPUTS, **LANGEVIN, **MONTE_CARLO
        )
        (self.folder / "disang").write_text(
            "&rst iat=-1,3061, igr1=1,40,300,900,2000, r1=0, r2=5, r3=5, r4=99, rk2=1, rk3=1 /\n"
            "&rst iat=5,700,1500,2500, r1=-180, r2=0, r3=0, r4=180 /\n"
            "&rst iat=-1,-1, igr1=2,800,1600, igr2=90,2400, r1=0, r2=3, r3=3, r4=99, ir6=1 /\n"
        )
        self.run_on(0, "-ref", "inpcrd")
        alone, dump = self.results(), self.read("dump")
        self.run_on(4, "-ref", "inpcrd")
        self.assert_same_bits(alone)
        self.assertEqual(self.read("dump"), dump)
        self.assertEqual(len(dump.splitlines()), 10)

    def test_a_drawn_seed_is_every_ranks(self):
        self.prepare(nstlim=10, ig=-1, **LANGEVIN)
        self.run_on(3)
        shared = self.results()
        self.write_mdin(nstlim=10, ig=re.search(r"random seed to (\d+)", self.read("mdout"))[1], **LANGEVIN)
        self.run_on(0)
        self.assert_same_bits(shared)

    def test_tcp_is_noticed(self):
        self.prepare(nstlim=20, **OUTPUTS, **BERENDSEN)
        self.assertNotIn("TCP", self.run_on(3))
        shared_memory = self.results()
        self.assertRegex(self.run_on(3, launcher=TCP), r"warning: MPI uses TCP .*; ")
        self.assert_same_bits(shared_memory)

    @unittest.skipUnless(IS_OPEN_MPI_4, "later launchers do not join nodes over the loopback interface")
    def test_two_nodes(self):
        # In place of ssh, this starts each node's daemon here, with a folder of its own.
        agent = self.folder / "agent"
        agent.write_text('#!/bin/sh\nexport TMPDIR="$0.$1"; mkdir "$TMPDIR"; shift; exec sh -c "$*"\n')
        agent.chmod(0o755)
        nodes = ["--mca", "plm_rsh_agent", agent, "--mca", "oob_tcp_if_include", "lo"]
        nodes += ["--mca", "rtc", "^hwloc", "--host", "127.0.0.2:2,127.0.0.3:1"]
        self.prepare(nstlim=20, **OUTPUTS, **BERENDSEN)
        self.run_on(0)
        alone = self.results()
        self.assertIn("MPI uses TCP between nodes", self.run_on(3, launcher=[*nodes, *TCP]))
        self.assert_same_bits(alone)
        self.assertIn("Rank 2 reaches ranks 0-1 by MPI (another host)", self.read("mdout"))

    def test_a_system_with_no_box(self):
        self.prepare("gb-protein", nstlim=20, ntb=0, igb=8, gbsa=1, nscm=7, **OUTPUTS)
        self.run_on(0)
        alone = self.results()
        self.run_on(3)
        self.assert_same_bits(alone)
        self.assertEqual(len(re.findall(ACCOUNT_ROW, self.read("mdout"))), 3)


class FailingJob(MpiJob):
    def assert_one_error(self, output, pattern):
        self.assertEqual(output.count("mdgpu: error"), 1, output)
        self.assertRegex(output, f"mdgpu: error: .*{pattern}")
        if IS_OPEN_MPI_4:  # Later ones have no switch for their banner.
            self.assertNotIn("MPI_ABORT", output)

    def start_long_run(self, *flags, ranks=3, **options):
        """Returns mpirun and the process of each rank, once steps are being taken."""
        self.prepare(nstlim=10**7, ntpr=1, cut=6)
        launcher = self.start(ranks, *flags, **options)
        while not (self.folder / "mdout").exists() or "NSTEP" not in self.read("mdout"):
            self.assertIsNone(launcher.poll())
            time.sleep(0.05)
        lists = Path(f"/proc/{launcher.pid}/task").glob("*/children")
        processes = {}
        for child in " ".join(path.read_text() for path in lists).split():
            rank = re.search(r"OMPI_COMM_WORLD_RANK=(\d+)", Path(f"/proc/{child}/environ").read_text())
            processes[int(rank[1])] = int(child)
        return launcher, processes


class Failures(FailingJob):
    def test_bad_input_gets_one_message(self):
        self.prepare(nstlim=1, cut=30)
        self.assert_one_error(self.run_on(3, status=1), "cut = 30")
        self.write_mdin(nstlim=1)
        for flags, words in (
            (["-c", "absent"], "absent: cannot be read"),
            (["--pme-ranks", 4], "--pme-ranks: 4 is more than the job's 3 ranks"),
            (["--domains", "2x1x1"], "--domains: 2 x 1 x 1 is not the job's 3 ranks"),
            (["--halo", "fast"], "--halo: cannot be 'fast'"),
        ):
            self.assert_one_error(self.run_on(3, *flags, status=1), words)
        self.assertFalse((self.folder / "mdout").exists())

    def test_mpi_explains_its_own_failure_to_start(self):
        # Without mpirun, which in Open MPI 4.1 loses one such message in seven, from any program.
        alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "no-such-layer"}
        job = subprocess.run([BUILD / "mdgpu.mpi"], env=os.environ | alone, capture_output=True, text=True)
        self.assertNotEqual(job.returncode, 0)
        if IS_OPEN_MPI_4:  # Later ones exit with an error code of MPI's.
            self.assertEqual(job.returncode, 1)
        self.assertIn("no-such-layer", job.stderr)

    def test_a_blow_up_is_explained_as_in_one_process(self):
        self.prepare(nstlim=200, dt=0.008, ntc=1, ntf=1)
        alone = re.search(r"error: (step \d+: .*atom.*)", self.run_on(0, status=1))[1]
        self.assert_one_error(self.run_on(4, status=1), re.escape(alone))
        self.assertNotIn("TIMINGS", self.read("mdout"))

    def test_a_failed_write_ends_all_ranks(self):
        self.prepare(nstlim=20)
        self.assert_one_error(self.run_on(3, "-r", "/dev/full", status=1), "/dev/full")

    def test_a_signal_to_any_rank_leaves_a_restart(self):
        launcher, processes = self.start_long_run()
        os.kill(processes[2], signal.SIGUSR1)
        self.assertRegex(self.finish(launcher, status=75), r"stopped on request after step \d+")
        self.assertTrue((self.folder / "restrt").exists())
        self.assertIn("Bottleneck", self.read("mdout"))

    def test_a_silent_rank_is_named(self):
        launcher, processes = self.start_long_run("--timeout", 5)
        os.kill(processes[1], signal.SIGSTOP)
        self.assert_one_error(self.finish(launcher, status=1), "no word from rank 1 for 5 s")

    def test_a_silent_leader_is_named(self):
        launcher, processes = self.start_long_run("--timeout", 5, OMPI_MCA_odls_base_sigkill_timeout=1)
        os.kill(processes[0], signal.SIGSTOP)
        self.assert_one_error(self.finish(launcher, status=1), "no word from rank 0 for 5 s")

    def test_too_many_ranks_get_a_better_count(self):
        self.prepare(nstlim=1)
        self.assertNotIn("keep busy", self.run_on(2))
        output = self.run_on(2, "--threads", 64)
        self.assertRegex(output, r"warning: 2 ranks are more than 3063 atoms .*, 1 would be about as fast")

    def test_links_are_measured_and_help_is_given_once(self):
        rows = re.findall(r"(?m)^ +(\d) +(\d) +([\d.]+) +([\d.]+)  MPI", self.run_on(3, "--check-links"))
        self.assertEqual([row[:2] for row in rows], [("0", "1"), ("0", "2"), ("1", "2")])
        self.assertTrue(all(float(row[2]) > 0 for row in rows))
        self.assertEqual(self.run_on(3, "--help").count("Usage"), 1)
        self.assertIn("mpirun", self.run_on(0, "--check-links", status=1))


class OnEmulatedGpus(FailingJob):
    def test_every_transport_gives_the_bits_of_one_card(self):
        self.prepare(nstlim=12, dt=0.004, ntpr=6, cut=6, **LANGEVIN, **MONTE_CARLO | {"mcbarint": 5})
        self.run_on(0, emulated=True)
        alone = self.results()
        sockets = {"SIMT_DEVICES": 4, "SIMT_PEERS": "0,1;2,3"}
        machines = (
            (2, ["--halo", "peer"], {"SIMT_DEVICES": 1}, {"peer-to-peer"}),
            (3, ["--halo", "host"], sockets, {"shared host memory"}),
            (2, ["--halo", "mpi"], sockets, {"MPI (--halo mpi)"}),
        )
        for seed, (ranks, flags, machine, links) in enumerate(machines):
            with self.subTest(machine):
                self.run_on(ranks, "--skin", 0.8, *flags, emulated=True, SIMT_SEED=seed, **machine)
                self.assert_same_bits(alone)
                self.assertEqual(set(re.findall(r"reaches .* by (.*)", self.read("mdout"))), links)

    def test_each_pair_of_cards_gets_the_best_link_that_works(self):
        cards = {"emulated": True, "SIMT_DEVICES": 3, "SIMT_PEERS": "0,1"}
        for machine, warning, links in (
            ({}, "no peer access", {"peer-to-peer", "shared host memory"}),
            ({"SIMT_HOST_REGISTER": 0}, "cannot share host", {"peer-to-peer", "MPI (no other way works)"}),
            ({"SIMT_BROKEN_PEERS": "0,1"}, "lose the data", {"shared host memory"}),
        ):
            output = self.run_on(3, "--check-links", **cards, **machine)
            self.assertRegex(output, f"Warning: the GPUs of ranks .* {warning}")
            self.assertEqual(set(re.findall(r"(?m)^ +\d +\d +[\d.]+ +[\d.]+  (.*)", output)), links)

    def test_a_trial_keeps_the_faster_way_that_agrees(self):
        self.prepare(nstlim=2, cut=5)
        self.run_on(0, emulated=True)
        alone = self.results()
        # The first flag, the first 16,384 stores and the first two mappings belong to the link's test.
        for fault, verdict in (
            ({"SIMT_SLOW_US": 100_000}, "In a trial with the same bits"),
            ({"SIMT_FLAGS_ARRIVE": 3}, "failed their trial: rank . waited in vain for rank"),
            ({"SIMT_STORES_ARRIVE": 20_000}, "failed their trial"),
            ({"SIMT_GRAPH_FAULT": 2}, "failed their trial: CUDA failed to instantiate"),
            ({"SIMT_PEER_MAPPINGS": 2}, "failed their trial: CUDA failed to map"),
            ({"SIMT_PEERS": "none", "SIMT_HOST_REGISTER": 4}, "failed their trial: CUDA failed to pin"),
        ):
            with self.subTest(fault):
                self.run_on(2, emulated=True, SIMT_DEVICES=2, **fault)
                self.assert_same_bits(alone)
                self.assertRegex(" ".join(self.read("mdout").replace("|", "").split()), verdict)
                self.assertIn("Rank 0 reaches rank 1 by MPI (chosen in the trial)", self.read("mdout"))

    def test_a_trial_keeps_pushed_messages_that_win(self):
        self.prepare(nstlim=2, cut=5)
        self.run_on(2, emulated=True, SIMT_DEVICES=2, SIMT_SLOW_COPY_US=50_000)
        self.assertIn("In a trial with the same bits", self.read("mdout"))
        self.assertIn("Rank 0 reaches rank 1 by peer-to-peer", self.read("mdout"))

    def test_the_other_thermostats_and_volume_moves(self):
        check_couplings(self, "--halo", "peer", ranks=2, steps=4, emulated=True, SIMT_DEVICES=2)

    def test_a_silent_peer_is_named_by_a_rank_whose_gpu_waits_for_it(self):
        # A third rank might seem silent too, since an emulated host cannot answer while its kernel waits.
        launcher, processes = self.start_long_run(
            "--timeout", 8, "--halo", "peer", ranks=2, emulated=True, SIMT_DEVICES=2
        )
        os.kill(processes[1], signal.SIGSTOP)
        self.assert_one_error(self.finish(launcher, status=1), "no word from rank 1 for 8 s")

    def test_a_link_that_fails_during_the_run_is_named(self):
        self.prepare(nstlim=1000, cut=5)
        output = self.run_on(
            2, "--timeout", 2, "--halo", "peer", status=1, emulated=True, SIMT_FLAGS_ARRIVE=150
        )
        self.assert_one_error(output, r"no message has come from the GPU of rank \d for 2 s")

    def test_a_killed_peer_ends_the_job_and_is_named(self):
        launcher, processes = self.start_long_run("--halo", "host", emulated=True, SIMT_DEVICES=3)
        os.kill(processes[1], signal.SIGKILL)
        self.assertRegex(self.finish(launcher, status=128 + signal.SIGKILL), r"rank 1 .*signal 9")

    def test_peers_may_be_insisted_on(self):
        self.prepare(nstlim=1)
        output = self.run_on(2, "--halo", "peer", status=1, emulated=True, SIMT_DEVICES=2, SIMT_PEERS="none")
        self.assertRegex(output, "error: --halo: the GPUs of ranks 0 and 1 have no peer access")

    def test_an_error_on_one_rank_ends_all(self):
        self.prepare(nstlim=1, cards="&ewald nfft1=256, nfft2=256, nfft3=256 /\n")
        output = self.run_on(3, status=1, emulated=True, SIMT_DEVICES=3, SIMT_MEMORY_MIB=100)
        self.assertEqual(re.findall(r"mdgpu: error: (.*?);", output), ["the GPU is out of memory"])


if __name__ == "__main__":
    unittest.main()
