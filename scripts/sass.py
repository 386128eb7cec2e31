#!/usr/bin/env python3
"""Reports on a binary's sm_90 machine code: what can be known of the kernels' speed without a GPU.

Fails if a pair kernel spills registers, or if there is none. Needs cuobjdump and nvdisasm on PATH;
scripts/sass installs them.
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

CLUSTER_SIZE = 16
PAIR_KERNEL = re.compile(r"\bpair_forces(<.*>)?$")
INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([A-Z][\w.]*)([^;]*);")


@dataclass
class Kernel:
    name: str
    registers: int
    stack_bytes: int
    spills: int  # Instructions that store or reload a spilled register.
    code: str


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def sections(text: str, heading: str) -> dict[str, str]:
    """The text after each match of `heading`, by the name that its group captures."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def short_name(symbol: str) -> str:
    """The name without namespaces, result and parameters."""
    name = output_of("c++filt", "--no-params", symbol).strip()
    return re.sub(r"(\w+|\(anonymous namespace\))::", "", name)


def read_kernels(binary: Path) -> list[Kernel]:
    usage, elf, sass = (
        output_of("cuobjdump", "--gpu-architecture", "sm_90", part, str(binary))
        for part in ("--dump-resource-usage", "--dump-elf", "--dump-sass")
    )
    notes, code = sections(elf, r"^(\.\S+)$"), sections(sass, r"Function : (\S+)")
    return [
        Kernel(
            short_name(symbol),
            int(registers),
            int(stack),
            notes[f".nv.info.{symbol}"].count("SpillRefill"),
            code[symbol],
        )
        for symbol, registers, stack in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", usage)
    ]


def loops_of(code: str) -> list[dict[int, str]]:
    """Each loop's operations by address, shortest loop first."""
    listing = [(int(address, 16), operation, rest) for address, operation, rest in INSTRUCTION.findall(code)]
    loops = [
        {address: operation for address, operation, _ in listing if int(target[1], 16) <= address <= end}
        for end, branch, operands in listing
        if branch.startswith("BRA") and (target := re.search(r"0x(\w+)", operands))
    ]
    return sorted(filter(None, loops), key=len)


def report_pair_kernel(kernel: Kernel) -> list[str]:
    """Prints the cost of the kernel's loop, and returns its faults.

    The loop over batches takes one reciprocal square root for each of a cluster's atoms. Inside it is the
    loop that sifts the list, which is counted apart.
    """
    loops = loops_of(kernel.code)
    batch = next((loop for loop in loops if Counter(loop.values())["MUFU.RSQ"] >= CLUSTER_SIZE), None)
    if batch is None:
        return [f"{kernel.name} has no loop around {CLUSTER_SIZE} reciprocal square roots"]
    inner = [loop for loop in loops if loop.keys() < batch.keys()]
    nested = {address for loop in inner for address in loop}
    mix = Counter(operation.split(".")[0] for address, operation in batch.items() if address not in nested)
    sift = len(nested)
    print(
        f"\n{kernel.name}: {mix.total() / CLUSTER_SIZE:.1f} instructions per pair slot,"
        f" and {sift} to sift a list entry"
    )
    print("   ", ", ".join(f"{name} {count / CLUSTER_SIZE:.1f}" for name, count in mix.most_common(12)))
    # Not every toolkit marks its spills, but they always go through local memory.
    if kernel.spills or kernel.stack_bytes:
        return [f"{kernel.name} spills registers, or uses local memory"]
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    kernels = sorted(read_kernels(parser.parse_args().binary), key=lambda kernel: kernel.name)
    print("registers  stack bytes  spills  kernel")
    for kernel in kernels:
        print(f"{kernel.registers:9}  {kernel.stack_bytes:11}  {kernel.spills:6}  {kernel.name[:100]}")
    pair_kernels = [kernel for kernel in kernels if PAIR_KERNEL.match(kernel.name)]
    faults = [fault for kernel in pair_kernels for fault in report_pair_kernel(kernel)]
    if not pair_kernels:
        faults.append("there is no sm_90 kernel named pair_forces")
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
