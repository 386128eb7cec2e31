#!/usr/bin/env python3
"""Runs clang-tidy, in parallel, once on each of the given C++ and CUDA sources and the headers they include.

clang-tidy cannot parse current CUDA, so a .cu file is checked through its wrapper in the emulated build.
Sources that the build compiles in a batch are checked in that batch.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOOP = "kernel_loop.h"  # A back end's loop over items, which only generated sources compile.
# With its default budget for each function, the static analyser takes a third of the time of CI.
ANALYSER = ("-analyzer-config", "max-nodes=20000")
WRAPPED = re.compile(rf'#include "(.*(?:\.cu|\.cpp|{LOOP}))"')


def commands_by_source(build: Path) -> dict[Path, dict[str, str]]:
    """A command for the host compiler that reaches each source."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if path.suffix not in (".cpp", ".cxx") or not path.exists():
            continue
        wrapped = WRAPPED.findall(path.read_text()) if build in path.parents else []
        for source in wrapped or [path]:
            commands[(ROOT / source).resolve()] = entry
    return commands


def tidy(program: str, entry: dict[str, str]) -> bool:
    # A database of one, or a file that two targets compile would be checked twice.
    with tempfile.TemporaryDirectory() as folder:
        if entry["file"].endswith(".cxx"):
            # Only under this name does the static analyser look into the sources that a file includes.
            batch = Path(folder, "UnifiedSource.cpp")
            batch.write_text(
                re.sub(r"(?m)^#include .*", r"\g<0>  // NOLINT", Path(entry["file"]).read_text())
            )
            entry = entry | {
                "file": str(batch),
                "command": entry["command"].replace(entry["file"], str(batch)),
            }
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        options = [
            "--quiet",
            f"-p={folder}",
            f"--config-file={ROOT / '.clang-tidy'}",
            f"--header-filter=^{re.escape(str(ROOT))}/(io|kernels|engine|mpi|tests)/",
            "--extra-arg=-Wno-unknown-warning-option",  # The commands are GCC's.
            "--extra-arg=-DHWY_COMPILE_ONLY_STATIC",  # The SIMD code is the same for each instruction set.
            "--extra-arg=-Wno-unused-command-line-argument",
            *(f"--extra-arg={word}" for option in ANALYSER for word in ("-Xclang", option)),
        ]
        done = subprocess.run([program, *options, entry["file"]], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the clang-tidy to run")
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    commands = commands_by_source(options.build.resolve())
    sources = [
        path.resolve() for path in options.files if path.suffix in (".cpp", ".cu") or path.name == LOOP
    ]
    for source in sources:
        if source not in commands:
            print(f"{source}: the build has no host-compiler command for it, so it cannot be checked")
    entries = {commands[source]["file"]: commands[source] for source in sources if source in commands}
    files = sorted(entries, key=lambda file: not file.endswith(".cxx"))  # The longest go first.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = dict(
            zip(files, pool.map(lambda file: tidy(options.program, entries[file]), files), strict=True)
        )
    clean = sum(source in commands and passed[commands[source]["file"]] for source in sources)
    print(f"{clean} of {len(sources)} sources are clean")
    return int(clean < len(sources))


if __name__ == "__main__":
    sys.exit(main())
