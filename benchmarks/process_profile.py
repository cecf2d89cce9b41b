"""Measuring the time, memory and CPU use of a command, including its child processes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLING_INTERVAL_S = 0.1


@dataclass(frozen=True)
class ProcessProfile:
    duration_s: float
    peak_memory_gb: float
    """The largest sample of the resident memory, summed over the process and its descendants."""
    busy_core_count: float
    """The CPU time divided by `duration_s`."""
    stdout: str

    def __str__(self) -> str:
        return f"{self.duration_s:.3g} s, {self.peak_memory_gb:.2f} GB"


def profile_command(*argv: object) -> ProcessProfile:
    """Run `argv`, with each item converted to a string. Raise `SystemExit` if the command fails."""
    command = list(map(str, argv))
    peak_bytes = 0
    cpu_time_s_by_pid: dict[int, float] = {}
    with tempfile.TemporaryFile("w+") as stdout_file:
        start_s = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout_file)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(process.pid)
                process_tree = [root, *root.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
                for member in process_tree:
                    cpu_times = member.cpu_times()
                    cpu_time_s_by_pid[member.pid] = cpu_times.user + cpu_times.system
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLING_INTERVAL_S)
        duration_s = time.perf_counter() - start_s
        if process.returncode:
            raise SystemExit(f"{command} failed with the exit status {process.returncode}.")
        stdout_file.seek(0)
        stdout = stdout_file.read()
    return ProcessProfile(duration_s, peak_bytes / 1e9, sum(cpu_time_s_by_pid.values()) / duration_s, stdout)


def profile_vesselwall(*arguments: object) -> ProcessProfile:
    """Run the `vesselwall` program of the current Python environment with `arguments`."""
    return profile_command(Path(sys.executable).with_name("vesselwall"), *arguments)
