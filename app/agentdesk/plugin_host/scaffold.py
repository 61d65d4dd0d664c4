"""Writes a new plugin package from the files in `template`."""

import re
from pathlib import Path
from string import Template

from agentdesk.domain.errors import DefinitionError, StoreError

_TEMPLATES = Path(__file__).with_name("template")
_PLACES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "src/$module/__init__.py",
    "tests.py": "tests/test_$stem.py",
}
_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_TAKEN = {"agentdesk", "ingest", "providers", "themes", "tools", "tools_mcp", "tui"}


def write_package(folder: Path) -> None:
    """The plugin is named after the folder, which must be new or empty."""
    name = re.sub(r"^agentdesk[-_]", "", folder.name.lower())
    stem = name.replace("-", "_")
    if not _NAME.fullmatch(name) or len(name) > 40:
        raise DefinitionError(
            f"{folder.name!r} cannot be a plugin's name.",
            "Start with a letter, and use up to 40 letters, digits and hyphens.",
        )
    if stem in _TAKEN:
        raise DefinitionError(f"The name {name} is agentdesk's own.", "Choose another.")
    words = {
        "name": name,
        "stem": stem,
        "module": f"agentdesk_{stem}",
        "package": f"agentdesk-{name.replace('_', '-')}",
    }
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise DefinitionError(f"{folder} already exists.", "Choose another name.")
        for template, place in _PLACES.items():
            text = (_TEMPLATES / f"{template}.in").read_text(encoding="utf-8")
            path = folder / Template(place).substitute(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(text).substitute(words), encoding="utf-8")
    except OSError as error:
        raise StoreError(f"Cannot write {folder}: {error.strerror}.", "Try elsewhere.") from error
