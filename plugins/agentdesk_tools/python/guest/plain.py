"""The plain kernel: it runs cells with nothing but the standard library.

Requests and messages are lines of JSON on a socket, and the messages are shaped as Jupyter's. What
a cell prints goes to stdout, where a marker shows the place of each message.
"""

from __future__ import annotations

import ast
import importlib
import itertools
import json
import linecache
import os
import queue
import signal
import socket
import sys
import threading
import types
from contextlib import suppress
from pathlib import Path
from typing import Any

from .tracebacks import hide_deprecations, short_traceback

_host: tuple[socket.socket, int, bytes] | None = None
"""The socket, the original stdout and the marker. None in a program that a cell has started."""
_in_cell = False


def serve(address: str, marker: str) -> None:
    global _host
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    _host = connection, os.dup(1), marker.encode()
    _activate()
    hide_deprecations()
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["display"] = print
    cells: queue.SimpleQueue[str] = queue.SimpleQueue()
    signal.signal(signal.SIGINT, _interrupt)
    threading.Thread(target=_listen, args=(connection, cells), daemon=True).start()
    for number in itertools.count(1):
        send("status", execution_state="idle")
        _run(cells.get(), f"<cell {number}>", vars(main))


def send(kind: str, **content: Any) -> None:
    if _host is None:
        return
    connection, stdout, marker = _host
    line = json.dumps([kind, content]).encode() + b"\n"
    # An interrupt must not cut a message in two.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        os.write(stdout, marker)
        connection.sendall(line)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _activate() -> None:
    """Let cells import from the workspace, and have the programs they start use this Python.

    The host must not set these: it starts programs of its own, outside the sandbox.
    """
    sys.path.append("")
    search = {"PATH": Path(sys.executable).parent, "PYTHONPATH": Path(__file__).parent.parent}
    for name, folder in search.items():
        os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    os.environ["VIRTUAL_ENV"] = sys.prefix
    os.environ["MPLBACKEND"] = f"module://{__package__}.plots"


def _listen(connection: socket.socket, cells: queue.SimpleQueue[str]) -> None:
    """A request is a cell's code, or null to interrupt the cell that runs."""
    for code in map(json.loads, connection.makefile("rb")):
        if code is None:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            cells.put(code)


def _interrupt(number: int, frame: object) -> None:
    if _in_cell:
        raise KeyboardInterrupt


def _run(code: str, name: str, variables: dict[str, Any]) -> None:
    global _in_cell
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    importlib.invalidate_caches()
    try:
        try:
            _in_cell = True
            _evaluate(code, name, variables)
        finally:
            _in_cell = False
            if plots := sys.modules.get(f"{__package__}.plots"):
                plots.send_figures()
    except BaseException as error:  # noqa: BLE001 - the model reads it
        if not (isinstance(error, SystemExit) and not error.code):
            trace = short_traceback(error)
            send("error", ename=type(error).__name__, evalue=_message(error), traceback=trace)


def _evaluate(code: str, name: str, variables: dict[str, Any]) -> None:
    """Run the code, and send the value of a last expression."""
    tree = ast.parse(code, name)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, name, "exec", dont_inherit=True), variables)
    if isinstance(last, ast.Expr):
        value = eval(
            compile(ast.Expression(last.value), name, "eval", dont_inherit=True), variables
        )
        if value is not None and not code.rstrip().endswith(";"):
            send("execute_result", data={"text/plain": repr(value)})


def _message(error: BaseException) -> str:
    with suppress(Exception):
        return str(error)
    return ""
