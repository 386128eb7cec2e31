"""The stages that check the links between ranks, with two ranks on one GPU."""

import itertools
import re

from harness.machine import Failed

from .stage import Stage

LINKS = {"peer": "peer-to-peer", "host": "shared host memory", "mpi": "MPI"}  # By the value of --halo.


def check_links(stage: Stage) -> str:
    stage.run(*stage.two_ranks, "--check-links")
    links = re.findall(r"^ +0 +1 +([\d.]+) +([\d.]+) +(.+)", stage.log.read_text(), re.MULTILINE)
    if not links:
        raise Failed("no link was measured")
    return "; ".join(f"{link}: {latency} us, {bandwidth} GB/s" for latency, bandwidth, link in links)


def transport(halo: str, stage: Stage) -> str:
    steps = 200
    job, link = stage.short_job(steps), LINKS[halo] if stage.on_gpu else "MPI"
    stage.run(*stage.mdgpu, *job, "-r", "one")
    stage.run(*stage.two_ranks, *job, "-r", "two", "--halo", halo, "--timeout", "10")
    mdout = stage.keep_mdout()
    if f"Rank 0 reaches rank 1 by {link}" not in mdout:
        raise Failed(f"mdout does not name {link} as the transport")
    if stage.differ("one", "two"):
        raise Failed("the restart differs from one process's")
    return f"two ranks, by {link}, write one process's restart after {steps} steps"


def trial(stage: Stage) -> str:
    """Ranks that take turns on one card spin while they wait, so MPI is likely to win here."""
    stage.require_gpu()
    stage.run(*stage.two_ranks, *stage.short_job(10))
    mdout = stage.keep_mdout()
    times = re.search(r"(?s)trial with the same bits, a step took ([\d.]+) ms.*?([\d.]+) ms", mdout)
    if not times:
        raise Failed("pushed messages failed their trial")
    return f"the same bits; a step takes {times[1]} ms with pushed messages, and {times[2]} ms by MPI"


def split_pme(stage: Stage) -> str:
    """A GPU cuts a grid of this size into four slabs, so cuFFT must give the same bits in either process."""
    job = stage.short_job(20, ewald="nfft1=180, nfft2=150, nfft3=175,")
    stage.run(*stage.mdgpu, *job, "-r", "one")
    halos = ["peer", "mpi"] if stage.on_gpu else ["mpi"]  # Peers store straight into each other's grids.
    for ranks, halo in itertools.product("12", halos):
        stage.run(*stage.two_ranks, *job, "-r", "two", "--pme-ranks", ranks, "--halo", halo)
        if stage.differ("one", "two"):
            raise Failed(f"the restart of --pme-ranks {ranks} --halo {halo} differs from one process's")
    return f"one and two PME ranks write one process's restart, with --halo {' and '.join(halos)}"
