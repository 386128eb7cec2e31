#!/usr/bin/env python3
"""Draws energy, temperature, pressure and density from mdout files, mdgpu's or Amber's, into one picture."""

import argparse
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

Record = dict[str, float]

TERM = re.compile(r"([A-Za-z][\w()/]*) *= *(\S+)")
CYCLE_HEADER = re.compile(r" +NSTEP +ENERGY ")
PANELS = {
    "Etot": "Total energy (kcal/mol)",
    "EPtot": "Potential energy (kcal/mol)",
    "TEMP(K)": "Temperature (K)",
    "PRESS": "Pressure (bar)",
    "Density": "Density (g/cm³)",
    "DV/DL": "dU/dλ (kcal/mol)",
    "ENERGY": "Minimised energy (kcal/mol)",
}


@dataclass
class Log:
    name: str
    records: list[Record]

    def series(self, term: str) -> list[tuple[float, float]]:
        """Against time, or for a minimisation against cycles. At constant volume, PRESS is a placeholder."""
        clock = "NSTEP" if term == "ENERGY" else "TIME(PS)"
        needed = {clock, term, "Density" if term == "PRESS" else term}
        return [(record[clock], record[term]) for record in self.records if needed <= record.keys()]


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:  # Amber's asterisks leave a gap in the line.
        return math.nan


def read_records(lines: Iterable[str]) -> Iterator[Record]:
    """The printed steps, without averages, the echo of the mdin, or a block that is still being written.

    A free-energy calculation prints each step for two regions, and this takes the first.
    """
    in_results = is_summary = has_cycle = is_repeat = False
    record: Record = {}
    for line in lines:
        if line.startswith(("   4.  RESULTS", " Here is the input file")):
            in_results, is_summary, is_repeat, record = "RESULTS" in line, False, False, {}
        elif line.startswith("| TI region"):
            is_repeat = line.rstrip().endswith("2")
        elif not in_results or is_repeat or line.startswith("|") or not line.endswith("\n"):
            continue
        elif re.search("A V E R A G E S|R M S  F L U C|FINAL RESULTS", line):
            is_summary = True
        elif has_cycle and len(words := line.split()) >= 2:
            if not is_summary:
                yield {"NSTEP": number(words[0]), "ENERGY": number(words[1])}
            has_cycle = False
        elif CYCLE_HEADER.match(line):
            has_cycle = True
        elif line.startswith(" ---") and record:
            if not is_summary:
                yield record
            is_summary, record = False, {}
        elif record or line.startswith(" NSTEP ="):
            record |= {name: number(value) for name, value in TERM.findall(line)}


def read_log(name: str) -> Log:
    with Path(name).open(encoding="utf-8", errors="replace") as lines:
        records = list(read_records(lines))
    if not records:
        raise ValueError(f"{name}: holds no energies; give an mdout whose run has printed a step")
    return Log(os.fsencode(name).decode(errors="replace"), records)


def draw(logs: list[Log], output: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams |= {"text.usetex": False, "axes.formatter.useoffset": False}
    terms = [term for term in PANELS if any(log.series(term) for log in logs)]
    in_ns = max((time for log in logs for time, _ in log.series("Etot")), default=0) >= 2000
    figure = Figure(figsize=(9, 1 + 1.9 * len(terms) + 0.2 * len(logs)), layout="constrained")
    axes = dict(zip(terms, figure.subplots(len(terms), squeeze=False)[:, 0], strict=True))
    timed = [axes[term] for term in terms if term != "ENERGY"]
    colours = matplotlib.colormaps["tab10" if len(logs) <= 10 else "viridis"].resampled(max(len(logs), 10))
    handles = {}
    for term, panel in axes.items():
        scale = 1000 if in_ns and panel in timed else 1
        for index, log in enumerate(logs):
            if points := log.series(term):
                x, y = zip(*points, strict=True)
                style = {"color": colours(index), "linewidth": 1, "marker": "." if len(x) < 30 else ""}
                (handles[index],) = panel.plot([each / scale for each in x], y, **style)
        panel.set_title(PANELS[term], loc="left", fontsize="medium")
        panel.grid(alpha=0.3)
    for panel in timed[:-1]:
        panel.sharex(timed[-1])
        panel.tick_params(labelbottom=False)
    if timed:
        timed[-1].autoscale(axis="x")
        timed[-1].set_xlabel("Time (ns)" if in_ns else "Time (ps)")
    if "ENERGY" in axes:
        axes["ENERGY"].set_xlabel("Cycle")
        # A clash at the start would flatten all the rest.
        lowest = axes["ENERGY"].dataLim.ymin
        if axes["ENERGY"].dataLim.ymax > (top := lowest + 2 * abs(lowest) + 100):
            axes["ENERGY"].set_ylim(lowest - 0.05 * (top - lowest), top)

    # The names are set afterwards, since matplotlib drops those that start with _ and reads $ as mathematics.
    order = sorted(handles)
    legend = axes[terms[0]].legend(
        [handles[index] for index in order],
        ["name"] * len(order),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    for text, index in zip(legend.get_texts(), order, strict=True):
        text.set(text=logs[index].name, parse_math=False)
    figure.savefig(output, dpi=130, format=output.suffix[1:] or "png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="mdgpu-plot", description=__doc__)
    parser.add_argument("mdout", nargs="+", help="the run may still be going")
    parser.add_argument(
        "-o", "--output", type=Path, default="mdgpu.png", help=".png, .svg or .pdf (mdgpu.png)"
    )
    options = parser.parse_args()
    try:
        logs = [read_log(name) for name in options.mdout]
        if options.output.exists() and any(map(options.output.samefile, options.mdout)):
            raise ValueError(f"{options.output}: is also an input; give -o another name")
        draw(logs, options.output)
    except ImportError as error:
        sys.exit(f"mdgpu-plot: error: {error}; install matplotlib 3.6 or later")
    except (OSError, ValueError) as error:
        sys.exit(f"mdgpu-plot: error: {error}")
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
