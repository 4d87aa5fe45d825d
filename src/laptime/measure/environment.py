"""Describes the machine, with nothing that names it or its user."""

import contextlib
import platform
from pathlib import Path

import psutil

from .. import __version__
from ..results.model import Environment
from .worker.census import usable_cores


def describe_environment() -> Environment:
    return Environment(
        laptime=__version__,
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        processor=_processor(),
        cores=usable_cores(),
        memory_bytes=psutil.virtual_memory().total,
    )


def _processor() -> str:
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
