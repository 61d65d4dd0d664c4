"""Copying text with the desktop's own programs."""

import os
import subprocess

from agentdesk.system.processes import find_program

# Each with the variable that says its desktop is there, and the encoding that it reads.
_CLIPBOARDS = (
    (["pbcopy"], "HOME", "utf-8"),
    (["wl-copy"], "WAYLAND_DISPLAY", "utf-8"),
    (["xclip", "-selection", "clipboard"], "DISPLAY", "utf-8"),
    (["xsel", "--clipboard", "--input"], "DISPLAY", "utf-8"),
    (["clip.exe"], "PATH", "utf-16"),
)


def clipboard_programs() -> list[tuple[list[str], str]]:
    """The commands that can copy here, each with the encoding that it reads."""
    return [
        ([program, *command[1:]], encoding)
        for command, variable, encoding in _CLIPBOARDS
        if os.environ.get(variable) and (program := find_program(command[0]))
    ]


def copy_natively(text: str) -> bool:
    """Whether a clipboard program took the text. It blocks."""
    for command, encoding in clipboard_programs():
        quiet = subprocess.DEVNULL
        try:
            data = text.encode(encoding)
            subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=5, check=True)
        except (OSError, subprocess.SubprocessError):
            continue
        return True
    return False
