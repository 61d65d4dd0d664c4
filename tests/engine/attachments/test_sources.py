import shlex

import pytest

from agentdesk import Desk, IngestError
from agentdesk.engine.attachments.sources import dropped_paths
from agentdesk.service.path_completion import PathCompleter
from tests.support.desks import until
from tests.support.documents import SCAN, pdf

FILES = {
    ".gitignore": b"build/\n*.log\n",
    "src/main.py": b"print(1)",
    "src/deep/domain_model.py": b"x = 1",
    "src/__init__.py": b"",
    "src/run.log": b"ignored",
    "src/.env": b"KEY=1",
    "src/tool.bin": bytes(range(256)) * 4,
    "src/wide.txt": "Plain words in a wide encoding.".encode("utf-16"),
    "src/scan.pdf": pdf([SCAN]),
    "build/out.py": b"built",
    "it's [1] a file.txt": b"odd",
}


@pytest.fixture
def attachments(workspace):
    for name, content in FILES.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(content)
    return Desk().attachments


async def test_a_folder_passes_by_what_should_not_be_sent(attachments, workspace, home):
    (workspace / "src/link.txt").symlink_to(home / "config.toml")
    found = await attachments.expand("src", workspace)
    names = ["src/main.py", "src/scan.pdf", "src/wide.txt", "src/deep/domain_model.py"]
    assert [file.file_name for file in found.files] == names
    assert found.notes == [
        "Passed by files that may hold secrets, or link elsewhere (2): src/.env, src/link.txt",
        "Passed by files that are empty (1): src/__init__.py",
        "Passed by files that are binary (1): src/tool.bin",
    ]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("src/*.py", ["src/main.py"]),
        ("**/*.py", ["src/main.py", "src/deep/domain_model.py"]),
        ("~/src/m*", ["src/main.py"]),
        ("build", ["build/out.py"]),
        ("src/.env", [".env"]),
        ("it's [1] a file.txt", ["it's [1] a file.txt"]),
    ],
)
async def test_a_source_names_its_files(attachments, workspace, monkeypatch, source, names):
    monkeypatch.setenv("HOME", str(workspace))
    found = await attachments.expand(source, workspace)
    assert [file.file_name for file in found.files] == names


@pytest.mark.parametrize("source", ["gone.txt", "src/*.log", "no/*.py", "a\0b", "x" * 5000, ""])
async def test_a_source_with_no_file_is_refused(attachments, workspace, source):
    with pytest.raises(IngestError):
        await attachments.expand(source, workspace)


def test_a_drop_is_told_from_other_pastes(attachments, workspace):
    odd, main = workspace / "it's [1] a file.txt", workspace / "src/main.py"
    escaped = str(odd).replace(" ", "\\ ").replace("'", "\\'")
    for form in (str(odd), shlex.quote(str(odd)), f'"{odd}"', escaped, odd.as_uri()):
        assert dropped_paths(f"{form} ") == [odd]
    assert dropped_paths(f"{escaped} {main}") == dropped_paths(f"{odd}\r\n{main}") == [odd, main]
    for other in ("", "/", "/help", "src/main.py", f"{main} is broken", f"'{main}", "/a\0"):
        assert dropped_paths(other) == []


async def test_completion_prefers_names_and_honours_gitignore(attachments, workspace):
    completer = PathCompleter(workspace)
    await completer.complete("")
    await until(lambda: completer.ready)
    assert await completer.complete("MAIN") == ["src/main.py", "src/deep/domain_model.py"]
    assert await completer.complete("dpmodel") == ["src/deep/domain_model.py"]
    assert await completer.complete("src/deep/") == ["src/deep/domain_model.py"]
    assert await completer.complete("out.py") == await completer.complete("[^\\") == []
    assert await completer.complete("build/") == ["build/out.py"]
    assert await completer.complete(f"{workspace}/s") == [f"{workspace}/src/"]
