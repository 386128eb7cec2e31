#!/usr/bin/env python3
"""Checks that includes run one way, mpi -> engine -> {kernels, io}, and that CUDA and MPI stay confined.

Run it from the top of the checkout, with the sources as arguments.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_INCLUDE = {
    "io": {"io"},
    "kernels": {"kernels"},
    "engine": {"engine", "kernels", "io"},
    "mpi": {"mpi", "engine", "kernels", "io"},
    "tests": {"tests", "mpi", "engine", "kernels", "io"},
}
CUDA_HEADER = (
    r"(cuda|cub|thrust|crt|nv)/|(cuda|cufft|cublas|curand|cuComplex|nvml|nvrtc|nvtx|cooperative_groups)"
    r"|(builtin|device|driver|vector)_\w+\.h"
)
CONFINED = {CUDA_HEADER: ("kernels/cuda", "tests/emulator"), r"mpi(-ext)?\.h": ("mpi",)}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def objection(source: Path, header: str) -> str | None:
    beside = source.parent / header
    included = Path(os.path.normpath(beside if beside.is_file() else header))
    layer, target = source.parts[0], included.parts[0]
    if target in MAY_INCLUDE:
        return None if target in MAY_INCLUDE.get(layer, ()) else f"{layer} may not depend on {target}"
    for pattern, folders in CONFINED.items():
        if re.match(pattern, header) and not any(source.is_relative_to(folder) for folder in folders):
            return f"it belongs only in {' and '.join(folders)}"
    return None


def faults(source: Path) -> Iterator[str]:
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if (include := INCLUDE.match(line)) and (reason := objection(source, include[1])):
            yield f"{source}:{number}: includes {include[1]}, but {reason}"


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    print("\n".join(found) or f"The includes of {len(sys.argv) - 1} files run the right way")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
