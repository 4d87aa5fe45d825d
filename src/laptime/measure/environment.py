"""Describes the machine, with nothing that names it or its user."""

import contextlib
import os
import platform
import sys
from pathlib import Path

import psutil

from .. import __version__
from ..results.model import Environment


def describe_environment() -> Environment:
    return Environment(
        laptime=__version__,
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        processor=_processor(),
        cores=len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
    )


def _processor() -> str:
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
