"""The zip container of Word, Excel and PowerPoint files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import ZipFile

from agentdesk import IngestSource, too_large
from agentdesk_ingest.failures import parsing, protected

MAX_MEMBERS = 20_000
MAX_UNPACKED_MB = 1024

_ENCRYPTED = 0x1


@contextmanager
def open_package(source: IngestSource, kind: str, *errors: type[Exception]) -> Iterator[ZipFile]:
    """Check the limits against the zip's directory. The body runs inside `parsing`."""
    with parsing(source, kind, *errors), ZipFile(source.path) as package:
        members = package.infolist()
        if len(members) > MAX_MEMBERS:
            raise too_large(source, f"it has {len(members):,} parts; the limit is {MAX_MEMBERS:,}")
        limit_size(source, package, "", MAX_UNPACKED_MB)
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise protected(source)
        yield package


def limit_size(source: IngestSource, package: ZipFile, suffix: str, megabytes: int) -> None:
    """Refuse the file if its members that end in `suffix` unpack to more than the limit."""
    size = sum(m.file_size for m in package.infolist() if m.filename.endswith(suffix)) / 2**20
    if size > megabytes:
        subject = "its text" if suffix else "it"
        raise too_large(source, f"{subject} unpacks to {size:,.0f} MB; the limit is {megabytes:,}")


def members(package: ZipFile, pattern: str) -> list[str]:
    return [name for name in package.namelist() if re.fullmatch(pattern, name)]
