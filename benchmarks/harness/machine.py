"""The host: where the programs are, what hardware it has, and what a run takes of it."""

import ctypes
import multiprocessing
import os
import platform
import re
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUNDLED = (ROOT / "COMMIT").exists()
MDGPU = ROOT / ("bin" if BUNDLED else "build") / "mdgpu"
MPIRUN = str(ROOT / "bin" / "mpirun") if BUNDLED else "mpirun"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
CORES = len(os.sched_getaffinity(0))
# Heavy Python runs in fresh processes: a program's peak memory starts from that of the one that launched it.
FRESH = multiprocessing.get_context("spawn")


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def command_line(text: str) -> list[str]:
    """With absolute paths, because the runs happen in other folders."""
    words = [text] if Path(text).is_file() else shlex.split(text)
    if not words:
        raise ValueError(text)
    return [str(Path(word).absolute()) if "/" in word and Path(word).is_file() else word for word in words]


def extend_search_paths() -> None:
    """cuFFT and NVRTC may be in NVIDIA's Python packages or in a toolkit that the loader does not know."""
    libraries = [path for folder in sys.path for path in sorted(Path(folder).glob("nvidia/*/lib"))]
    for variable, folders in (
        ("LD_LIBRARY_PATH", [*libraries, TOOLKIT / "lib64"]),
        ("PYTHONPATH", [ROOT / "python"]),
    ):
        paths = [os.environ.get(variable), *(str(folder) for folder in folders if folder.is_dir())]
        os.environ[variable] = os.pathsep.join(filter(None, paths))
    if BUNDLED:
        sys.path.insert(1, str(ROOT / "python"))
        os.environ["HWLOC_PLUGINS_PATH"] = str(ROOT / "none")  # The host's plugins belong to its own hwloc.


def output_of(*command: str | Path) -> str:
    """The command's output, or an empty string if it fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def commit() -> str:
    if BUNDLED:
        return (ROOT / "COMMIT").read_text().strip()
    return output_of("git", "-C", ROOT, "describe", "--always", "--dirty") or "unknown"


def gpus_in(listing: str) -> list[str]:
    """From what `mdgpu --list-devices` prints."""
    return re.findall(r"^GPU \d+: (.*)", listing, re.MULTILINE)


def first_uuid_in(listing: str) -> str:
    return "".join(re.findall(r"^ +UUID +(\S+)", listing, re.MULTILINE)[:1])


def describe_hardware(gpus: Sequence[str]) -> dict[str, str]:
    cpu = dict(re.findall(r"^(model name|flags)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    simd = [name for name in ("avx512f", "avx2") if name in cpu.get("flags", "").split()]
    driver = output_of("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader") if gpus else ""
    return {
        "cpu": cpu.get("model name", platform.machine()),
        "cores": str(CORES),
        "simd": simd[0] if simd else "",
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "gpus": "; ".join(gpus),
        "driver": driver.partition("\n")[0],
    }


@cache
def nvml() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    return None if library.nvmlInit_v2() else library


class DeviceMemory(ctypes.Structure):
    """NVML's nvmlMemory_v2_t."""

    _fields_ = (
        ("version", ctypes.c_uint),
        *((name, ctypes.c_ulonglong) for name in ("total", "reserved", "free", "used")),
    )


def device_memory_in_use(uuid: str) -> int | None:
    library, card = nvml(), ctypes.c_void_p()
    memory = DeviceMemory(version=2 << 24 | ctypes.sizeof(DeviceMemory))
    if not library or library.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(card)):
        return None
    return None if library.nvmlDeviceGetMemoryInfo_v2(card, ctypes.byref(memory)) else int(memory.used)


@contextmanager
def watching_card(uuid: str, rises: list[int]) -> Iterator[None]:
    """Samples the rise in the card's memory, since in a container NVML cannot tell whose memory is whose."""
    before, done = device_memory_in_use(uuid), threading.Event()

    def watch() -> None:
        while before is not None and not done.wait(0.2):
            rises.append((device_memory_in_use(uuid) or 0) - before)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@dataclass
class Usage:
    seconds: float
    host_bytes: int  # At the peak, in the largest of its processes.


def execute(
    command: Sequence[str], folder: Path, timeout: float, environment: Mapping[str, str] | None = None
) -> Usage:
    log, start = folder / "console.log", time.perf_counter()
    with log.open("w") as console:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
        )
    alarm = threading.Timer(timeout, process.kill)
    alarm.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    except BaseException:
        process.kill()
        raise
    finally:
        alarm.cancel()
    seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if process.returncode:
        ending = (
            f"ran past {timeout:g} s" if seconds >= timeout else f"ended with status {process.returncode}"
        )
        raise Failed(f"{Path(command[0]).name} {ending}: {log_tail(log)}")
    return Usage(seconds, 1024 * usage.ru_maxrss)


def signal_session(leader: int, number: int) -> None:
    """A process group would not do, because mpirun gives each rank its own."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError):
            if os.getsid(int(process.name)) == leader:
                os.kill(int(process.name), number)


def log_tail(log: Path) -> str:
    return " ".join(log.read_text(errors="replace").split())[-500:]
