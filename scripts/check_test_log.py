#!/usr/bin/env python3
"""Checks that a full run of the tests left none out. Usage: check_test_log.py LastTest.log

CMake picks tests by their classes and tags, so a new test may belong to none of its lists. A test may also
skip itself when something is not installed. Run this from the top of the checkout.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ALLOWED_SKIPS = {
    "needs OpenMM",  # CI does not install the engines that only the benchmarks need.
    "needs GROMACS and ParmEd",
    "this machine has a GPU",
    "needs network namespaces",  # A container may forbid them.
    "later launchers do not join nodes over the loopback interface",
}
RUN_BY_OTHER_SCRIPTS = {"slurm_test.py", "race_tests.cpp"}
CATCH_CASE = re.compile(r'TEST_CASE(?:_METHOD)?\((?:\w+,)?((?:\s*"[^"]*")+)(?:,\s*"([^"]*)")?')


def defined_tests() -> Iterator[tuple[Path, str]]:
    """Each test's file, and the text by which the log shows that it ran."""
    for path in sorted(Path("tests").rglob("*_test*.*")):
        if path.name in RUN_BY_OTHER_SCRIPTS:
            continue
        if path.suffix == ".py":
            yield from ((path, f"{name} (") for name in re.findall(r"def (test_\w+)", path.read_text()))
        elif path.suffix == ".cpp":
            for pieces, tags in CATCH_CASE.findall(path.read_text()):
                if "[." not in tags:  # Catch2 hides these.
                    yield path, "s: " + "".join(re.findall(r'"([^"]*)"', pieces))


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    log = Path(sys.argv[1]).read_text(errors="replace")
    reasons = re.findall(r"(?m)^Skipped: (.*)", log) + re.findall(r"\.\.\. skipped ['\"](.*)['\"]", log)
    faults = [f"A test was skipped: {reason}" for reason in reasons if reason not in ALLOWED_SKIPS]
    tests = list(defined_tests())
    faults += [f"{path}: this test did not run: {text}" for path, text in tests if text not in log]
    print("\n".join(faults) or f"All {len(tests)} tests are in the log")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
