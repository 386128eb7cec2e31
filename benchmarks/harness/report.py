"""The suite's results as Markdown tables."""

import re
import statistics
from collections import defaultdict
from collections.abc import Sequence

from .results import FAMILIES, CaseResults, Result, Suite

PEERS = {"gpu": ["openmm-cuda"], "cpu": ["gromacs", "openmm-cpu", "sander"], "cpu-avx2": ["gromacs"]}
# Fewer steps than this hold too few pair searches and barostat moves to stand for a long run.
ENOUGH_STEPS = 100


def literal(text: str) -> str:
    """Names come from users, and must not act as Markdown or on the terminal."""
    return re.sub(r"([\\|`*_<>\[\]$])", r"\\\1", printable(text))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    columns = [[name, *map(literal, cells)] for name, *cells in zip(header, *rows, strict=True) if any(cells)]
    widths = [max(3, *map(len, column)) for column in columns]
    padded = [
        [column[0].ljust(width), "-" * width, *(cell.ljust(width) for cell in column[1:])]
        for column, width in zip(columns, widths, strict=True)
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*padded, strict=True))


def figure(value: float) -> str:
    """Three significant digits, or all before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def describe_host(suite: Suite) -> str:
    hardware = suite.hardware
    gpus = hardware["gpus"] and f"; {hardware['gpus']}"
    return f"{hardware['cores']} cores of {hardware['cpu']}{gpus}"


def speed_row(case: CaseResults, result: Result) -> list[str]:
    rates, efficiency, energy = result.ns_per_day, case.efficiency(result), case.energy_error(result)
    plain = case.find(result.engine, result.count)
    if result.variant:
        ratios = [f"{result.median / plain.median:.3f} x plain"] if plain else []
    elif result.engine.endswith("-copies"):
        one = case.find(result.engine)
        ratios = [f"{result.median / one.median:.2f} x one"] if one and one is not result else []
    else:
        peers = filter(None, (case.find(peer, result.count) for peer in PEERS.get(result.engine, ())))
        ratios = [f"{result.median / peer.median:.2f} x {FAMILIES[peer.engine][0]}" for peer in peers]
    return [
        case.name,
        result.label,
        figure(result.median),
        f"{figure(min(rates))} to {figure(max(rates))}" if len(rates) > 1 else "",
        figure(1e6 * case.step_seconds(result)),
        f"{len(rates)} x {result.steps:,}",
        ", ".join(ratios),
        f"{efficiency:.0%}" if efficiency else "",
        f"{energy:.0e}" if energy else "",
        {None: "", True: "same", False: "DIFFERENT"}[result.same_bits],
    ]


def cost_row(case: CaseResults, result: Result) -> list[str]:
    per_atom = [
        f"{size / case.atoms:,.0f}" if size else "" for size in (result.host_bytes, result.device_bytes)
    ]
    step = figure(1e9 * case.step_seconds(result) / case.atoms)
    start_up = f"{statistics.median(result.start_up_seconds):.2f}" if result.start_up_seconds else ""
    return [case.name, f"{case.atoms:,}", result.label, step, *per_atom, start_up]


def memory_growth(suite: Suite) -> list[str]:
    """From the smallest case to the largest, which leaves out the libraries and the CUDA context."""
    lines = []
    for engine, place in (("gpu", "device"), ("gpu", "host"), ("cpu", "host")):
        sizes = {
            case.atoms: size
            for case in suite.cases
            for result in case.timed(engine)
            if (size := getattr(result, f"{place}_bytes"))
        }
        if sizes and (most := max(sizes)) >= 10 * (fewest := min(sizes)):
            growth = (sizes[most] - sizes[fewest]) / (most - fewest)
            lines.append(f"Each further atom takes {FAMILIES[engine][0]} {growth:,.0f} bytes on the {place}")
    return lines


def notes(suite: Suite) -> list[str]:
    cases: dict[str, dict[str, None]] = defaultdict(dict)
    for case in suite.cases:
        for result in case.results:
            name = FAMILIES[result.engine][0]
            for departure in result.departures:
                cases[f"{name} {departure}"][case.name] = None
            if result.skipped:
                cases[f"{name} was left out, since it {result.skipped}"][case.name] = None
            if result.ns_per_day and result.steps < ENOUGH_STEPS:
                cases[f"Timings of under {ENOUGH_STEPS} steps are rough"][case.name] = None
    return [f"{note} ({', '.join(names)})" for note, names in cases.items()]


def format_report(suite: Suite) -> str:
    timed = [(case, result) for case in suite.cases for result in case.results if result.ns_per_day]
    versions = {f"{FAMILIES[r.engine][0].split()[0]} {r.version}": None for _, r in timed if r.version}
    programs = ", ".join([f"mdgpu at {suite.commit}", *versions])
    speeds = ["Case", "Engine", "ns/day", "Range", "us a step", "Runs x steps", "Ratio", "Efficiency"]
    costs = ["Case", "Atoms", "Engine", "ns an atom-step", "Host B/atom", "Device B/atom", "Start-up, s"]
    sections = {
        "Speed": table([*speeds, "Energy off by", "Bits"], [speed_row(*pair) for pair in timed]),
        "Size, memory and start-up": table(
            costs, [cost_row(case, r) for case in suite.cases for r in case.timed("gpu", "cpu")]
        ),
        "Notes": "".join(f"- {literal(note)}\n" for note in memory_growth(suite) + notes(suite)),
        "Failures": "".join(f"- {literal(fault)}\n" for fault in suite.faults()),
    }
    head = f"# Measured on {literal(describe_host(suite))}\n\n{literal(programs)}; {suite.date}\n"
    return head + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items() if text)
