"""A job on an emulated host with several cards, for the tests of how GPUs are chosen."""

import os
import re
import subprocess
import time

from job import Job

CORES = sorted(os.sched_getaffinity(0))


def two_socket_host(cores):
    """hwloc's description of two sockets of one core each. Card k hangs on socket k."""

    def sets(cpus, nodes):
        words = [f"0x{cpus >> shift & 0xFFFFFFFF:08x}" for shift in range(0, cpus.bit_length(), 32)]
        mask = ",".join(reversed(words))
        return f'cpuset="{mask}" complete_cpuset="{mask}" nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"'

    sockets = "".join(
        f'<object type="Package" os_index="{k}" {sets(1 << core, 1 << k)}>\n'
        f'<object type="NUMANode" os_index="{k}" {sets(1 << core, 1 << k)}/>\n'
        f'<object type="PU" os_index="{core}" {sets(1 << core, 1 << k)}/>\n'
        f'<object type="PCIDev" pci_busid="0000:{0x1A + 4 * k:02x}:00.0" '
        'pci_type="0302 [10de:2330] [10de:16c1] a1"/>\n</object>\n'
        for k, core in enumerate(cores)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n'
        f'<object type="Machine" os_index="0" {sets(sum(1 << core for core in cores), 3)}>\n'
        f"{sockets}</object>\n</topology>\n"
    )


class Host(Job):
    """Each test has a host of its own, whose UUIDs no other has."""

    def setUp(self):
        super().setUp()
        for name, steps in (("mdin", 0), ("endless", 10**6)):
            (self.folder / name).write_text(
                f"test\n&cntrl irest=1, ntx=5, ntc=2, ntf=2, cut=6, nstlim={steps} /\n"
            )
        (self.folder / "state").mkdir()
        (self.folder / "state/contexts.log").touch()
        foreign = ("CUDA_", "SIMT_", "OMP_", "HWLOC_")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.environment |= {"SIMT_STATE": str(self.folder / "state"), "OMP_WAIT_POLICY": "passive"}
        self.started = 0

    def machine(self, **settings):
        self.environment |= {f"SIMT_{name.upper()}": str(value) for name, value in settings.items()}

    def two_sockets(self):
        if len(CORES) < 2:
            self.skipTest("binding needs two cores")
        (self.folder / "host.xml").write_text(two_socket_host(CORES[:2]))
        self.environment |= {"HWLOC_XMLFILE": str(self.folder / "host.xml"), "HWLOC_THISSYSTEM": "1"}

    def start(self, command, **variables):
        """In the background, with outputs of its own. It runs until it is ended."""
        self.started += 1
        files = [word for flag in ("-o", "-r", "-inf") for word in (flag, f"job{self.started}{flag}")]
        process = subprocess.Popen(
            [*command, "-i", "endless", *files],
            cwd=self.folder,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(self.end, process)
        return process

    def end(self, process):
        process.kill()
        process.wait()
        process.stderr.close()

    def finish(self, command, status=0, **variables):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def contexts(self, at_least=0):
        """Every context that has been made, as (process, card)."""
        deadline = time.monotonic() + 120
        while len(lines := self.read("state/contexts.log").splitlines()) < at_least:
            self.assertLess(time.monotonic(), deadline, f"only these contexts were made: {lines}")
            time.sleep(0.01)
        return [tuple(map(int, line.split())) for line in lines]

    def fields(self, label):
        return re.findall(rf"^\| *{label}: *(.*)$", self.read("mdout"), re.MULTILINE)
