"""How ranks choose their GPUs, on emulated hosts. Usage: devices_test.py PROGRAM [unittest's arguments]"""

import os
import re
import signal
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "engine"))
from emulated_host import CORES, Host
from job import PROGRAM


def parent_of(process):
    return int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


class Ranks(Host):
    def setUp(self):
        super().setUp()
        self.environment |= {
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
            "OMPI_MCA_pml": "ob1",  # Looking for faster networks takes time.
        }

    def mpirun(self, count, *words, bind="none"):
        # Launchers that start together race to make their common folder, so each has its own.
        scratch = tempfile.mkdtemp(dir=self.folder)
        launcher = ["env", f"TMPDIR={scratch}", "mpirun", "--allow-run-as-root", "--oversubscribe"]
        return [*launcher, "--bind-to", bind, "-np", str(count), *(words or [PROGRAM]), "-O"]

    def each_seeing(self, *lists):
        """As Slurm binds GPUs to tasks."""
        script = (
            f'lists=({" ".join(lists)}); CUDA_VISIBLE_DEVICES=${{lists[$OMPI_COMM_WORLD_RANK]}} exec "$@"'
        )
        return self.mpirun(len(lists), "bash", "-c", script, "bash", PROGRAM)

    def end(self, process):
        process.terminate()  # mpirun then ends its ranks
        process.wait()
        process.stderr.close()

    def cards_of(self, job, contexts):
        return sorted(card for process, card in contexts if parent_of(process) == job.pid)

    def assert_cards(self, *cards):
        """These are the ranks' cards in mdout, and no rank has touched another."""
        self.assertEqual(self.fields("Physical GPU index"), [str(card) for card in cards])
        self.assertEqual(sorted(card for _, card in self.contexts()), sorted(cards))
        self.assertEqual(len(set(self.fields("UUID"))), len(set(cards)))
        self.assertIn("5.  TIMINGS", self.read("mdout"))

    def test_ranks_that_see_one_mig_instance_are_told_how_to_get_their_own(self):
        self.machine(devices=2, mig=1)
        self.assertRegex(self.finish(self.mpirun(2)).stderr, "share 1 GPU.*MIG.*--gpus-per-task=1")
        self.assertNotIn("share 1 GPU", self.finish(self.each_seeing("0", "1")).stderr)

    def test_jobs_that_start_together_each_get_a_whole_pair(self):
        self.machine(devices=6, nvlinks="0,3;1,4;2,5", users="0:900")
        jobs = [self.start(command) for command in (self.mpirun(2), self.mpirun(2))]
        contexts = self.contexts(4)
        self.assertEqual(sorted(self.cards_of(job, contexts) for job in jobs), [[1, 4], [2, 5]])

    def test_without_nvml_peer_access_and_locks_find_the_pairs(self):
        self.machine(devices=4, peers="0,2;1,3", nvml=0)
        jobs = [self.start(command) for command in (self.mpirun(2), self.mpirun(2))]
        contexts = self.contexts(4)
        self.assertEqual(sorted(self.cards_of(job, contexts) for job in jobs), [[0, 2], [1, 3]])

    def test_only_visible_cards_are_used(self):
        self.machine(devices=4, nvlinks="0,1")
        self.assertNotIn(
            "GPU", self.finish([*self.mpirun(2), "--halo", "peer"], CUDA_VISIBLE_DEVICES="2,3").stderr
        )
        self.assert_cards(2, 3)
        self.assertEqual(self.fields("CUDA Device ID in use"), ["0", "1"])
        self.assertIn("Rank 0 reaches rank 1 by peer-to-peer", self.read("mdout"))

    def test_two_sockets_with_peer_access_inside_each(self):
        self.machine(devices=4, sockets="0,2;1,3", peers="0,2;1,3")
        self.assertIn("no peer access", self.finish(self.mpirun(4)).stderr)
        self.assert_cards(0, 2, 1, 3)
        links = self.finish([*self.mpirun(4), "--check-links"]).stdout
        self.assertEqual(re.findall(r"(?m)^ +(\d) +(\d) .*peer-to-peer$", links), [("0", "1"), ("2", "3")])

    def test_eight_ranks_spread_over_two_cards(self):
        self.machine(devices=2, peers="none")
        stderr = self.finish(self.mpirun(8)).stderr
        self.assertEqual(len(re.findall("8 ranks of a host share 2 GPUs.*one rank for each GPU", stderr)), 1)
        self.assertNotIn("other work", stderr)
        self.assert_cards(0, 0, 0, 0, 1, 1, 1, 1)

    def test_a_killed_rank_ends_the_job_and_frees_its_cards(self):
        self.machine(devices=4, nvlinks="2,3")
        job = self.start(self.mpirun(2))
        os.kill(self.contexts(2)[1][0], signal.SIGKILL)
        self.assertNotEqual(job.wait(60), 0)
        job = self.start(self.mpirun(2))
        self.assertEqual(self.cards_of(job, self.contexts(4)[2:]), [2, 3])

    def test_each_rank_may_see_one_card(self):
        self.machine(devices=4)
        self.assertNotIn("share", self.finish(self.each_seeing("3", "1")).stderr)
        self.assert_cards(3, 1)
        self.assertEqual(self.fields("CUDA Device ID in use"), ["0", "0"])

    def test_a_rank_that_sees_no_card_is_an_error(self):
        stderr = self.finish(self.each_seeing("0", "-1"), status=1).stderr
        self.assertIn("one has none because CUDA sees no GPU", stderr)
        self.assertEqual(self.contexts(), [])

    def test_a_named_card_holds_for_every_rank(self):
        self.machine(devices=3)
        job = self.start(self.mpirun(2, PROGRAM, "--device", "2"))
        self.assertEqual(self.cards_of(job, self.contexts(2)), [2, 2])

    def test_exclusive_cards(self):
        self.machine(devices=3, exclusive=1, nvml=0)
        self.assertRegex(
            self.finish(self.mpirun(4), status=1).stderr, "4 ranks outnumber .*exclusive-process"
        )
        self.assertEqual(self.contexts(), [])
        # Other UUIDs hide its lock, as if it were another program.
        self.start(self.mpirun(1), SIMT_STATE=f"{self.folder}/state/.")
        self.assertEqual(self.contexts(1)[0][1], 0)
        self.assertIn("exclusive-process", self.finish(self.mpirun(3), status=1).stderr)
        made = len(self.contexts())
        self.assertNotIn("share", self.finish(self.mpirun(2)).stderr)
        self.assertEqual(sorted(card for _, card in self.contexts()[made:]), [1, 2])

    def test_unbound_ranks_are_bound_near_their_cards(self):
        self.two_sockets()
        self.machine(devices=2, cuda_order="1,0")
        host = [f"{name}={self.environment.pop(name)}" for name in ("HWLOC_XMLFILE", "HWLOC_THISSYSTEM")]
        self.finish(self.mpirun(2, "env", *host, PROGRAM))
        self.assertEqual(self.fields("Cores"), [str(CORES[1]), str(CORES[0])])

    def test_ranks_on_the_cpu_divide_the_cores(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        self.finish(self.mpirun(2))
        self.assertEqual(self.fields("Threads"), 2 * [str(max(1, len(CORES) // 2))])
        if len(CORES) > 1:
            stderr = self.finish(self.mpirun(1, bind="hwthread")).stderr
            self.assertRegex(stderr, r"bound to 1 of its \d+ cores; .*--bind-to none")


if __name__ == "__main__":
    unittest.main()
