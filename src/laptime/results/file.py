"""Reads and writes result files."""

import os
from pathlib import Path

import msgspec

from ..errors import LaptimeError
from .model import FORMAT_VERSION, Run

LARGEST_FILE_BYTES = 2**30


class _Header(msgspec.Struct):
    format_version: int


def encode(run: Run) -> str:
    return msgspec.json.encode(run).decode() + "\n"


def looks_like_one(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b'"format_version"' in file.read(64)
    except OSError:
        return False


def read(path: Path) -> Run:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise LaptimeError(f"{path}: over the limit of 1 GiB for a result file")
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Header).format_version
        if version > FORMAT_VERSION:
            raise LaptimeError(
                f"{path}: format version {version} is newer than this laptime reads "
                f"({FORMAT_VERSION}); upgrade laptime"
            )
        return msgspec.json.decode(text, type=Run)
    except OSError as error:
        raise LaptimeError(f"{path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LaptimeError(
            f"{path}: not a whole laptime result file in UTF-8 ({error}); "
            "make one with --output FILE.json"
        ) from None


def write_whole(path: Path, text: str) -> None:
    """Replaces the file in one step, so that a crash or a full disk leaves the old one."""
    target = path.resolve()
    draft = target.with_name(f".laptime-{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LaptimeError(f"cannot write {path}: {error.strerror}") from None
