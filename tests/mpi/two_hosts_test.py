"""A job on two hosts, joined by a virtual cable. Usage: two_hosts_test.py PROGRAM

The hosts are network namespaces inside a user namespace, so the test needs no privileges and leaves the
machine's own network alone.
"""

import os
import shutil
import signal
import subprocess
import time
import unittest

from support import BERENDSEN, BUILD, MPIRUN, MpiJob

# The first host runs this. It makes the second, and becomes mpirun, whose agent enters it in place of ssh.
HOSTS = """
set -e
unshare --net --uts sleep 600 >/dev/null 2>&1 &
echo $! >second.pid
second="nsenter --target $! --net --uts"
while [ "$(readlink /proc/$!/ns/net)" = "$(readlink /proc/self/ns/net)" ]; do sleep 0.01; done
ip link add cable type veth peer name cable netns $!
for host in 1 2; do
  if [ $host = 1 ]; then on=; else on=$second; fi
  $on sh -c "hostname host$host; ip address add 192.0.2.$host/24 dev cable"
  $on sh -c "ip link set cable up; ip link set lo up"
done
printf '#!/bin/sh\\nshift; exec %s sh -c "$*"\\n' "$second" >agent
chmod +x agent
exec "$@"
"""
FIRST_HOST = ["unshare", "--map-root-user", "--net", "--uts"]


def can_make_hosts():
    cable = [*FIRST_HOST, "ip", "link", "add", "cable", "type", "veth"]
    return shutil.which("ip") and subprocess.run(cable, capture_output=True).returncode == 0


@unittest.skipUnless(can_make_hosts(), "needs network namespaces")
class TwoHosts(MpiJob):
    def start_on_both(self, *flags):
        launcher = [*MPIRUN, "--mca", "plm_rsh_agent", self.folder / "agent", "--mca", "rtc", "^hwloc"]
        launcher += ["--host", "192.0.2.1:2,192.0.2.2:2", "-np", "4"]
        return subprocess.Popen(
            [
                *FIRST_HOST,
                "sh",
                "-c",
                HOSTS,
                "hosts",
                *launcher,
                BUILD / "mdgpu.mpi",
                "--device",
                "cpu",
                *flags,
            ],
            **self.surroundings(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish_on_both(self, process, status=0):
        try:
            return self.finish(process, status)
        finally:
            os.kill(int(self.read("second.pid")), signal.SIGKILL)

    def test_a_job_runs_stops_and_resumes(self):
        self.prepare(nstlim=600, ntpr=10, ntwx=100, cut=6, **BERENDSEN)
        job = self.start_on_both("-O")
        while job.poll() is None and not ((self.folder / "mdout").exists() and "NSTEP" in self.read("mdout")):
            time.sleep(0.02)
        job.send_signal(signal.SIGUSR1)
        self.assertIn("stopped on request", self.finish_on_both(job, status=75))
        self.assertIn("resuming after step", self.finish_on_both(self.start_on_both("-O")))
        self.assertIn("Rank 0 reaches ranks 2-3 by MPI (another host)", self.read("mdout"))
        self.assertRegex(self.read("mdout"), "host1(?s:.*)host2")
        state, frames = self.state_in("restrt"), (self.folder / "mdcrd").read_bytes()
        self.run_on(0)
        self.assertEqual(self.state_in("restrt"), state)
        self.assertEqual((self.folder / "mdcrd").read_bytes(), frames)


if __name__ == "__main__":
    unittest.main()
