"""The extra `data`, made of one tiny local wheel: the `tiny_extra` fixture."""

import zipfile
from dataclasses import replace

import pytest

from agentdesk import EXTRAS

_WHEEL = {
    "tinyframes.py": "def total(*values):\n    return sum(values)\n",
    "tinyframes-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tinyframes\nVersion: 1\n",
    "tinyframes-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "tinyframes-1.dist-info/RECORD": "",
}


@pytest.fixture
def tiny_extra(tmp_path, monkeypatch):
    """It gives the module `tinyframes`. The fixture's value is the wheel."""
    wheel = tmp_path / "tinyframes-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in _WHEEL.items():
            archive.writestr(name, text)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setitem(
        EXTRAS, "data", replace(EXTRAS["data"], packages={"tinyframes": str(wheel)})
    )
    return wheel


@pytest.fixture
def stuck_extra(tmp_path, monkeypatch):
    """Its build never ends. The value is a file in which the build writes its process id."""
    (source := tmp_path / "stuck").mkdir()
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "stuck"\nbackend-path = ["."]\n'
    )
    begun = tmp_path / "begun"
    (source / "stuck.py").write_text(
        f"import os, time\nopen('pid', 'w').write(str(os.getpid()))\n"
        f"os.rename('pid', {str(begun)!r})\ntime.sleep(600)\n"
    )
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setitem(EXTRAS, "data", replace(EXTRAS["data"], packages={"stuck": str(source)}))
    return begun


def left_in(home):
    return [path.name for path in (home / "extras").iterdir() if path.name != ".lock"]
