#!/usr/bin/env python3
"""Holds an engine's physics against sander, converged sums, theory and experiment.

    validate.py 'build/mdgpu --device gpu' results
    validate.py 'build/mdgpu --device cpu --threads 1' results --jobs 8

It writes validation.md and validation.png into the folder, and exits with 1 if a check fails. The runs are
seeded, and stay in the folder, so the same command goes on after an interruption.
"""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from forces import against_ewald, against_sander, prolate_against_ewald
from matplotlib.figure import Figure
from runs import Runner, format_table, make_parser

logging.getLogger("pymbar").setLevel(logging.ERROR)  # Or importing it prints advertisements.
from sampling import Barostats, Drift, Thermostats  # noqa: E402


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--share", type=float, default=1, help="of each run's full length")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    options = parser.parse_args()

    with ThreadPoolExecutor(options.jobs) as pool:
        runner = Runner(options.engine, options.folder, options.share, pool)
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
