"""Sets up the IPython kernel of agentdesk's own Python."""

import importlib
import sys
from pathlib import Path
from typing import Any

from .tracebacks import LIBRARIES, hide_deprecations, short_traceback


def prepare(shell: Any, extras: list[str]) -> None:
    """`extras` are folders of packages, which may come to exist while the kernel runs."""
    # The workspace joins the module path last, so it cannot shadow the kernel's own modules.
    sys.path += [*extras, ""]
    LIBRARIES.update(map(Path, extras))
    hide_deprecations()
    shell.events.register("pre_execute", importlib.invalidate_caches)
    shell.InteractiveTB.structured_traceback = lambda kind, error, *_, **__: short_traceback(error)
    shell.SyntaxTB.structured_traceback = shell.InteractiveTB.structured_traceback
