"""Running `agentdesk`: in this process, as a child, and on a terminal."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentdesk.cli import main

PROGRAM = str(Path(sys.executable).with_name("agentdesk"))


def agentdesk(*args, status=0, input=None):
    result = CliRunner().invoke(main, args, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*args, status=0):
    return json.loads(agentdesk(*args, "--json", status=status).stdout)


def write_agent(home, server, name="helper", **settings):
    values = {"type": "openai-compatible", "base_url": server.url} | settings
    path = home / "agents" / f"{name}.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
    return path


def write_plugin(home, source):
    (home / "plugins").mkdir(exist_ok=True)
    (home / "plugins" / "mine.py").write_text(source)


def start(*args, **streams):
    usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([PROGRAM, *args], **usual | streams)


def with_mount(mount, folder):
    """The start of a command that runs after the shell line `mount`, in which $0 is the folder."""
    prefix = ["unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', folder]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("This system gives a process no mounts of its own.")
    return prefix


class OnTerminal:
    """`agentdesk` with a controlling terminal. With `piped`, that is its stdin instead."""

    def __init__(self, *args, piped=None, environment=None, controlling=True):
        self._master, slave = os.openpty()
        adopt = (
            "import fcntl, os, sys, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0);"
            "os.execv(sys.argv[1], sys.argv[1:])"
        )
        self.process = subprocess.Popen(
            [*[sys.executable, "-S", "-c", adopt] * controlling, PROGRAM, *args],
            stdin=slave if piped is None else subprocess.PIPE,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | (environment or {}),
        )
        os.close(slave)
        if piped is not None:
            with self.process.stdin as stdin:
                stdin.write(piped)
        self._seen = b""
        self._place = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self._master:
            self.hang_up()

    def hang_up(self):
        os.close(self._master)
        self._master = None

    @property
    def screen(self):
        return self._seen.decode(errors="replace")

    def type(self, text):
        os.write(self._master, text.encode())

    def expect(self, text, then=""):
        while (found := self._seen.find(text.encode(), self._place)) < 0:
            assert self._read(), f"{text!r} never came:\n{self.screen}"
        self._place = found + len(text.encode())
        self.type(then)

    def until(self, condition):
        """It keeps reading, or a program that paints would block."""

        def check():
            self._read(patience=0)
            return condition()

        return until(check)

    def finish(self):
        while self._read():
            pass
        return self.process.wait(30)

    def _read(self, patience=60):
        if not select.select([self._master], [], [], patience)[0]:
            return False
        try:
            data = os.read(self._master, 65536)
        except OSError:
            return False
        self._seen += data
        return bool(data)


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value
