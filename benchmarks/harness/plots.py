"""The suite's plots."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from .report import describe_host, figure, printable
from .results import FAMILIES, CaseResults, Suite

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#CC79A7", "#009E73", "#D55E00", "#999999")
COLOURS = dict(zip(FAMILIES, (*PALETTE, "#004466", "#88CCEE", "#117733"), strict=True))
matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # Names come from users.
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def sheet(title: str, width: float, height: float) -> Any:
    picture = Figure((width, height), layout="constrained")
    picture.suptitle(textwrap.fill(printable(title), int(12 * width)), fontsize=10)
    return picture


def case_title(case: CaseResults) -> str:
    return f"{printable(case.name)[-48:]}: {case.atoms:,} atoms\n{printable(case.title)[-56:]}"


def log_axes(axes: Any, ticks: Sequence[int]) -> None:
    axes.set_xscale("log")
    axes.set_yscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.yaxis.set_minor_formatter(lambda value, _: "")
    axes.grid(alpha=0.3)


def speeds(suite: Suite) -> Any:
    """A panel of bars for each case, with each engine at its most threads or ranks."""
    panels = []
    for case in suite.cases:
        if latest := {
            (result.engine, result.variant): result for result in case.results if result.ns_per_day
        }:
            panels.append((case, list(latest.values())))
    if not panels:
        return None
    columns = min(2, len(panels))
    rows = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    bars = [max(len(timed) for _, timed in row) for row in rows]
    title = f"Measured ns/day, median and range, on {describe_host(suite)}"
    picture = sheet(title, 1 + 5 * columns, 0.5 + 0.75 * len(rows) + 0.22 * sum(bars))
    grid = picture.add_gridspec(len(rows), columns, height_ratios=bars)
    for index, (case, timed) in enumerate(panels):
        axes = picture.add_subplot(grid[divmod(index, columns)])
        for place, result in enumerate(timed):
            low, high = min(result.ns_per_day), max(result.ns_per_day)
            axes.barh(place, result.median, color=COLOURS[result.engine], alpha=0.55 if result.variant else 1)
            axes.plot([low, high], [place, place], color="#444444", linewidth=1)
            axes.text(high, place, f" {figure(result.median)}", va="center")
        axes.set_yticks(range(len(timed)), [printable(result.label)[-44:] for result in timed])
        axes.set_ylim(bars[index // columns] - 0.5, -0.5)
        axes.set_xlim(0, 1.15 * max(max(result.ns_per_day) for result in timed))
        axes.set_title(case_title(case), loc="left")
    return picture


def sizes(suite: Suite) -> Any:
    """Time for an atom's step in DHFR and its tilings, for the engines that ran more than one."""
    lines: dict[tuple[str, str], dict[int, float]] = {}
    for case in suite.cases:
        if case.name == "dhfr-nve-4fs" or case.name.startswith("tiled-"):
            for result in case.timed(*FAMILIES):
                line = lines.setdefault((result.engine, result.label), {})
                line[case.atoms] = 1e9 * case.step_seconds(result) / case.atoms
    # An engine's last line has its most threads or ranks.
    drawn = {engine: (label, line) for (engine, label), line in lines.items() if len(line) > 1}
    if not drawn:
        return None
    picture = sheet(f"Measured cost of an atom in tiled DHFR, on {describe_host(suite)}", 7, 4)
    axes = picture.add_subplot(xlabel="Atoms", ylabel="ns for one atom's step")
    for engine, (label, line) in drawn.items():
        axes.plot(list(line), list(line.values()), "o-", color=COLOURS[engine], label=label)
    log_axes(axes, sorted({atoms for _, line in drawn.values() for atoms in line}))
    picture.legend(loc="outside right center")
    return picture


def scaling(suite: Suite) -> Any:
    """Strong scaling over threads and ranks, for the cases that have a sweep."""
    names = [name for name, (_, unit) in FAMILIES.items() if unit in ("thread", "rank")]
    swept = [(case, [name for name in names if len(case.timed(name)) > 1]) for case in suite.cases]
    panels = [(case, engines) for case, engines in swept if engines]
    if not panels:
        return None
    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    picture = sheet(
        f"Measured strong scaling, on {describe_host(suite)}", 1.5 + 4.5 * columns, 0.5 + 3.3 * rows
    )
    for index, (case, engines) in enumerate(panels, 1):
        axes = picture.add_subplot(rows, columns, index, xlabel="Threads or ranks", ylabel="ns/day")
        for engine in engines:
            timed, (name, unit) = case.timed(engine), FAMILIES[engine]
            counts, colour = [result.count for result in timed], COLOURS[engine]
            label = f"{name}: {case.efficiency(timed[-1]):.0%} at {counts[-1]} {unit}s"
            axes.plot(counts, [result.median for result in timed], "o-", color=colour, label=label)
            axes.plot(counts, [timed[0].median * n / counts[0] for n in counts], ":", color=colour)
        log_axes(axes, sorted({result.count for result in case.timed(*engines)}))
        axes.set_title(case_title(case), loc="left")
        axes.legend(title="Efficiency; dotted is ideal", loc="upper left", alignment="left", fontsize=8)
    return picture


def draw(suite: Suite, folder: Path) -> None:
    pictures = {"speed": speeds(suite), "size": sizes(suite), "scaling": scaling(suite)}
    for name, picture in pictures.items():
        if picture:
            picture.savefig(folder / f"{name}.png", dpi=100)
