"""A file that is replaced stays open to the same people, and keeps what is noted on it."""

import os
import struct
import sys

import pytest

from agentdesk import AgentSpec
from agentdesk.store.agent_files import AgentFiles
from agentdesk.system.files import replace_file, write_private

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's ACLs")
_NOBODY = 2**32 - 1
# user::rw- user:4321:rw- group::--- mask::rw- other::---
ENTRIES = [(1, 6, _NOBODY), (2, 6, 4321), (4, 0, _NOBODY), (16, 6, _NOBODY), (32, 0, _NOBODY)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in ENTRIES)


def access(path):
    return path.stat().st_mode, {name: os.getxattr(path, name) for name in os.listxattr(path)}


def shared(path):
    path.write_text('prompt = "old"\n')
    os.setxattr(path, "user.origin", b"mail")
    os.setxattr(path, "system.posix_acl_access", ACL)
    return access(path)


def test_a_users_file_keeps_its_acl_and_attributes(workspace):
    before = shared(path := workspace / "pay.txt")
    replace_file(path, b"new")
    assert (path.read_text(), access(path)) == ("new", before)


def test_a_file_gains_no_acl_from_its_folder(workspace):
    (path := workspace / "pay.txt").write_text("old")
    before = access(path)
    os.setxattr(workspace, "system.posix_acl_default", ACL)
    replace_file(path, b"new")
    assert access(path) == before


def test_an_agents_file_keeps_its_acl_and_attributes(workspace):
    before = shared(path := workspace / "clerk.toml")
    AgentFiles(workspace, dict).save(AgentSpec(id="clerk", prompt="new"))
    assert ("new" in path.read_text(), access(path)) == (True, before)


def test_an_export_over_a_shared_file_is_private_and_keeps_its_attributes(workspace):
    shared(path := workspace / "chat.md")
    write_private(path, b"new")
    assert (path.stat().st_mode & 0o777, os.getxattr(path, "user.origin")) == (0o600, b"mail")
