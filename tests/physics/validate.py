#!/usr/bin/env python3
"""Holds an engine's physics against sander, converged sums, theory and experiment.

    validate.py 'build/mdgpu --device gpu' results
    validate.py 'build/mdgpu --device cpu --threads 1' results --jobs 8

It writes validation.md and validation.png into the folder, and exits with 1 if a check fails. The runs are
seeded, and stay in the folder, so the same command goes on after an interruption.
"""

import argparse
import logging
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from forces import against_ewald, against_sander, prolate_against_ewald
from matplotlib.figure import Figure
from runs import Runner

logging.getLogger("pymbar").setLevel(logging.ERROR)  # Or importing it prints advertisements.
from sampling import Barostats, Drift, Thermostats  # noqa: E402


def format_table(title, header, rows):
    """Each row ends with whether it passed."""
    lines = [[*header, "Holds"], ["---"] * (len(header) + 1)]
    lines += [[*cells, "yes" if passed else "**NO**"] for *cells, passed in rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engine", help="the command, with any flags of its own")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of each run's full length")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    options = parser.parse_args()
    words = shlex.split(options.engine)
    engine = [str(Path(word).absolute()) if "/" in word and Path(word).is_file() else word for word in words]

    with ThreadPoolExecutor(options.jobs) as pool:
        runner = Runner(engine, options.folder, options.share, pool)
        studies = [study(runner) for study in (Drift, Barostats, Thermostats)]
        tables = [against_sander(runner), against_ewald(runner), prolate_against_ewald(runner)]
        tables += [table for study in studies for table in study.tables()]
    text = "\n".join(format_table(*table) for table in tables)
    (options.folder / "validation.md").write_text(text)
    print(text)

    picture = Figure((10, 7), layout="constrained")
    panels = iter(np.ravel(picture.subplots(2, 2)))
    for study in studies:
        study.draw(panels)
    for axes in picture.axes:
        axes.legend(frameon=False, fontsize=8)
    picture.savefig(options.folder / "validation.png", dpi=80)
    return int(not all(row[-1] for _, _, rows in tables for row in rows))


if __name__ == "__main__":
    sys.exit(main())
