"""The user's folders, and writing into them safely. Cheap enough for the first frame."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from agentdesk.domain.errors import StoreError
from agentdesk.domain.folders import Folders

FULL_ADVICE = "Free some disk space. What was saved before is safe."
_WRITE_ADVICE = "Check the free space and the permissions, or set AGENTDESK_HOME to another folder."
_READ_ONLY_ADVICE = "Check its permissions and its mount, or set AGENTDESK_HOME to another folder."
NEARLY_NOTHING = 100_000
"""A disk with fewer free bytes counts as full."""
_ACL = "system.posix_acl_access"
_OF_THE_CONTENT = {"security.capability", "security.evm", "security.ima"}
"""Attributes that vouch for a file's content, and so do not outlast a change to it."""
_COPYFILE_ACL_AND_XATTR = 0b101


def user_folders() -> Folders:
    if home := os.environ.get("AGENTDESK_HOME"):
        folder = Path(home).expanduser().resolve()
        return Folders(folder, folder)
    import platformdirs

    return Folders(
        platformdirs.user_config_path("agentdesk", appauthor=False).resolve(),
        platformdirs.user_data_path("agentdesk", appauthor=False).resolve(),
    )


def private_folder(folder: Path) -> Path:
    """Make the folder, and any missing above it, readable by the owner only."""
    if not os.path.isdir(folder):  # noqa: PTH112  Unlike Path's, it never raises.
        private_folder(folder.parent)
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise cannot_write(folder, error) from error
    return folder


@contextmanager
def replacing(path: Path, mode: int = 0o600, *, keep_access: bool = False) -> Iterator[BinaryIO]:
    """Replace the file in one step, so that a crash leaves either the old content or the new.

    It keeps its extended attributes. With `keep_access`, `mode` is only for a new file, and an
    old one stays open to just those who could open it before.
    """
    old = path.stat() if path.exists() else None
    # The name may already be as long as a name can be.
    start = path.name.encode(errors="ignore")[:100].decode(errors="ignore")
    partial = path.with_name(f".{start}.{os.urandom(4).hex()}.tmp")
    try:
        first = 0o600 if old else mode
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, first)) as file:
            yield file
            file.flush()  # A later write would clear the set-id bits.
            if old:
                if keep_access:
                    _copy_owner(old, partial)
                _copy_attributes(path, partial)
                partial.chmod(stat.S_IMODE(old.st_mode) if keep_access else mode)
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


def _copy_owner(old: os.stat_result, target: Path) -> None:
    """Only root can give a file away, but a member of its group can still keep that."""
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, *owner)


def _copy_attributes(source: Path, target: Path) -> None:
    """The ACL and other extended attributes. Without its ACL, a file's mode may allow more."""
    if sys.platform == "darwin":
        import ctypes

        ctypes.CDLL(None).copyfile(bytes(source), bytes(target), None, _COPYFILE_ACL_AND_XATTR)
    elif sys.platform == "linux":
        names = []
        with suppress(OSError):  # The file system may have none.
            names = os.listxattr(source)
            os.removexattr(target, _ACL)  # It came from the folder's default.
        # ACLs come last, since one may take away the right to set the others.
        for name in sorted(set(names) - _OF_THE_CONTENT, key=lambda each: "acl" in each):
            with suppress(*([] if "acl" in name else [PermissionError])):
                os.setxattr(target, name, os.getxattr(source, name))


def replace_file(path: Path, data: bytes) -> None:
    """Write a file of the user's in one step, keeping who may open it. Raises `OSError`."""
    with replacing(path, 0o666, keep_access=True) as file:
        file.write(data)


def write_private(path: Path, data: bytes | Iterable[bytes], *, keep_access: bool = False) -> None:
    """Write a file for its owner only. `keep_access` is for one that the user may have shared."""
    private_folder(path.parent)
    try:
        with replacing(path, keep_access=keep_access) as file:
            file.writelines([data] if isinstance(data, bytes) else data)
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> StoreError:
    return StoreError(f"Cannot write {path}: {error.strerror}.", _WRITE_ADVICE)


def cannot_use(path: Path, error: Exception) -> StoreError:
    """SQLite words a full or a read-only disk vaguely, so the disk itself is asked."""
    import shutil

    with suppress(OSError):
        free = shutil.disk_usage(path.parent).free
        for place in (path.parent, path):
            if place.exists() and not os.access(place, os.W_OK):
                return StoreError(f"{place} is read-only.", _READ_ONLY_ADVICE)
        if free < NEARLY_NOTHING:
            return StoreError(f"Cannot use {path}: the disk is full.", FULL_ADVICE)
    return StoreError(f"Cannot use {path}: {error}.", _WRITE_ADVICE)
