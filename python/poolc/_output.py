"""Writes a file by the rules of the program's outputs: whole or not at all, and no stream is renamed over."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path


def _descriptor(path: Path) -> int | None:
    """The open descriptor that an existing `path` stands for."""
    for standard in 1, 2:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(standard)):
                return standard
    while path.is_symlink():
        if path.parent.resolve() == Path("/proc/self/fd").resolve():
            return int(path.name)
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Whether `path` is written through: a device, a pipe, or a file that this process was handed open."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


def _copy_permissions(descriptor: int, old: os.stat_result) -> None:
    """Only root may give a file away. If not even the group can be kept, ours does not get its rights."""
    for owner in old.st_uid, -1:
        with suppress(OSError):
            os.fchown(descriptor, owner, old.st_gid)
    lost = 0 if os.fstat(descriptor).st_gid == old.st_gid else stat.S_IRWXG & ~(old.st_mode << 3)
    with suppress(PermissionError):  # Some disks have no modes.
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode) & ~lost)


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    draft = path.with_name(f".poolc-{secrets.token_hex(8)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666), "w") as file:
            file.write(text)
            file.flush()
            if old:
                _copy_permissions(file.fileno(), old)
                os.fsync(file.fileno())  # Else a power cut could take both the old content and the new.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_output(path: Path, text: str) -> None:
    if not is_stream(path):
        _replace(Path(os.path.realpath(path)), text)
        return
    descriptor = _descriptor(path)
    with open(path if descriptor is None else os.dup(descriptor), "w") as stream:
        stream.write(text)
