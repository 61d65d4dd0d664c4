"""Starting other programs: finding one safely, and detaching it from the terminal."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

DETACHED = 0
"""`creationflags`: what `start_new_session` is to other systems."""
if sys.platform == "win32":
    DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP


NOT_IN_WORKING_FOLDER = {"NoDefaultCurrentDirectoryInExePath": "1"}
"""In an environment, this stops Windows and its cmd.exe from looking there first."""


def find_program(name: str, folders: Iterable[str | Path] | None = None) -> str | None:
    """The full path of a program in `folders`, by default those of PATH. Relative ones don't count.

    `shutil.which` will not do: on Windows it tries the working folder first, whatever it is given.
    """
    names = [name]
    if sys.platform == "win32":
        endings = (os.getenv("PATHEXT") or ".COM;.EXE;.BAT;.CMD").lower().strip(";").split(";")
        if not name.lower().endswith(tuple(endings)):
            names = [name + ending for ending in endings]
    if Path(name).name != name:  # A path says where the program is.
        folders = [Path(name).anchor or Path.cwd()]
    for folder in map(Path, os.get_exec_path() if folders is None else folders):
        for file in (folder / each for each in names if folder.is_absolute()):
            if os.access(file, os.X_OK) and file.is_file():
                return str(file)
    return None
