"""Short tracebacks: the lines of the model's code and of the workspace, and none of a library's."""

from __future__ import annotations

import linecache
import sys
import traceback
import warnings
from pathlib import Path
from types import FrameType

_FRAMES = 5
_WORKSPACE = Path.cwd()
LIBRARIES = {Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib"), Path(__file__).parent}
"""They may lie in the workspace."""


def hide_deprecations() -> None:
    """They are long, and a small model takes them for failures."""
    for kind in (DeprecationWarning, FutureWarning):
        warnings.simplefilter("ignore", kind)


def short_traceback(error: BaseException) -> list[str]:
    """Where it happened, outermost first. The error itself is reported apart."""
    places = (_place(*step) for step in traceback.walk_tb(error.__traceback__))
    lines = list(dict.fromkeys(filter(None, places)))
    if len(lines) > _FRAMES:
        lines[1 : 1 - _FRAMES] = ["  …"]
    if isinstance(error, SyntaxError) and error.text:
        lines.append(f"  line {error.lineno}: {error.text.strip()[:200]}")
    # A library words the lack of an optional package in its own way.
    if isinstance(error, ImportError) and isinstance(error.__context__, ModuleNotFoundError):
        lines.append(f"Cause: {error.__context__}")
    if isinstance(error, (KeyError, AttributeError, ValueError)):
        lines += _columns()
    return lines


def _columns() -> list[str]:
    """Those of the newest data frames. A model guesses them, and cannot guess better unaided."""
    kind = getattr(sys.modules.get("pandas"), "DataFrame", ())
    variables = vars(sys.modules["__main__"]).items()
    frames = [(name, each) for name, each in variables if isinstance(each, kind) and name[0] != "_"]
    return [f"The columns of {name}: {list(each.columns)}"[:600] for name, each in frames[-3:]]


def _place(frame: FrameType, number: int) -> str:
    file, function = Path(frame.f_code.co_filename), frame.f_code.co_name
    if frame.f_globals is vars(sys.modules["__main__"]):
        where = f"line {number}"
    elif _WORKSPACE in file.parents and not LIBRARIES.intersection(file.parents):
        where = f"{file.relative_to(_WORKSPACE)}, line {number}"
    else:
        return ""
    where += f", in {function}" * (function != "<module>")
    return f"  {where}: {linecache.getline(frame.f_code.co_filename, number).strip()[:200]}"
