"""The stages that check the links between ranks. All but the last put two ranks on one GPU."""

import itertools
import re

from harness.machine import Failed

from .stage import LAUNCHER, Stage

LINKS = {"peer": "peer-to-peer", "host": "shared host memory", "mpi": "MPI"}  # By the value of --halo.
BAROSTATS = {"Monte Carlo": "", "Berendsen": "barostat=1,"}
STEPS = 120  # Enough for three migrations.


def compare_with_one_process(stage: Stage, ranks: list[str]) -> str:
    """Returns the last mdout of the ranks."""
    for barostat, keywords in BAROSTATS.items():
        job = stage.short_job(STEPS, keywords)
        stage.run(*stage.mdgpu, *job, "-r", "one")
        stage.run(*ranks, *job, "-r", "shared", "--timeout", "10")
        mdout = stage.keep_mdout()
        if stage.differ("one", "shared"):
            raise Failed(f"with the {barostat} barostat, the restart differs from one process's")
    return mdout


def check_links(stage: Stage) -> str:
    stage.run(*stage.two_ranks, "--check-links")
    links = re.findall(r"^ +0 +1 +([\d.]+) +([\d.]+) +(.+)", stage.log.read_text(), re.MULTILINE)
    if not links:
        raise Failed("no link was measured")
    return "; ".join(f"{link}: {latency} us, {bandwidth} GB/s" for latency, bandwidth, link in links)


def transport(halo: str, stage: Stage) -> str:
    link = LINKS[halo] if stage.on_gpu else "MPI"
    mdout = compare_with_one_process(stage, [*stage.two_ranks, "--halo", halo])
    if f"Rank 0 reaches rank 1 by {link}" not in mdout:
        raise Failed(f"mdout does not name {link} as the transport")
    return f"two ranks, by {link}, write one process's restart after {STEPS} steps under either barostat"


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
    halos = list(LINKS) if stage.on_gpu else ["mpi"]
    for ranks, halo in itertools.product("12", halos):
        stage.run(*stage.two_ranks, *job, "-r", "two", "--pme-ranks", ranks, "--halo", halo)
        if stage.differ("one", "two"):
            raise Failed(f"the restart of --pme-ranks {ranks} --halo {halo} differs from one process's")
    return f"one and two PME ranks write one process's restart, with --halo {', '.join(halos)}"


def several_cards(stage: Stage) -> str:
    """Only real links between cards that run at once can deliver stores in a wrong order."""
    cards = stage.require_cards()
    ranks = [*LAUNCHER, str(cards), stage.mpi_program, "--device", "gpu"]
    stage.run(*ranks, "--check-links")
    # Pushed links are asked for by name, since the trial may prefer MPI for so small a system.
    are_peers = "have no peer access" not in stage.log.read_text()
    halos = [halo for halo in LINKS if are_peers or halo != "peer"]
    for halo in halos:
        compare_with_one_process(stage, [*ranks, "--halo", halo])
    return f"{cards} cards write one process's restart under either barostat, with --halo {', '.join(halos)}"
