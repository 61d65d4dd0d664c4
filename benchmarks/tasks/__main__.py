"""Gives each task to an example agent through the command line, and checks what came of it."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

THINKING = {"temperature": 0.6, "seed": 1, "max_tokens": 2000}
"""At temperature 0, a model's thoughts go round in circles."""


@dataclass
class Task:
    prompt: str
    agent: str = "coder"
    files: dict[str, str] = field(default_factory=dict)
    answer: str = ""
    check: str = "true"
    may_change: list[str] = field(default_factory=list)

    def set_up(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def fault(self, folder: Path, reply: str) -> str:
        """Why the task is not finished. Empty if it is."""
        for name in self.files.keys() - self.may_change:
            if not (folder / name).is_file() or (folder / name).read_text() != self.files[name]:
                return f"changed {name}"
        if not re.search(self.answer, reply, re.IGNORECASE):
            return "wrong answer"
        # The check may run what the model wrote.
        jail = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"]
        jail += ["--tmpfs", "/tmp", "--tmpfs", "/run"]
        jail += ["--bind", str(folder), str(folder), "--chdir", str(folder)]
        command = [*jail, "timeout", "20", "sh", "-c", self.check]
        failed = subprocess.run(command, capture_output=True, env={"PATH": os.defpath}).returncode
        return "failed its check" if failed else ""


class Rig:
    """One agentdesk, with a home folder of its own."""

    def __init__(self, options: argparse.Namespace, home: Path) -> None:
        self._options = options
        self._home = home
        self._seconds = 600 if options.thinking else 180

    def command(self, *words: str, folder: Path | None = None) -> str:
        return subprocess.run(
            [self._options.agentdesk, *words],
            cwd=folder,
            env=os.environ | {"AGENTDESK_HOME": str(self._home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=self._seconds if words[0] == "run" else None,
        ).stdout

    def add_agent(self, name: str) -> None:
        options = self._options
        made = self.command("agents", "new", name, "--example", name, "-m", str(options.model))
        path = Path(made.strip())
        settings = {
            "reasoning": options.thinking,
            "context_size": 8192,
            "max_rounds": 12,
            "sandbox": True,
            "allow": ["shell", "python", "edit_file", "write_file"],
            "sampling": THINKING if options.thinking else {"temperature": 0, "max_tokens": 400},
        }
        path.write_text(tomli_w.dumps(tomllib.loads(path.read_text()) | settings))
        if name == "analyst":
            self.command("extras", "install", "data")

    def reply(self, task: Task, folder: Path) -> str:
        try:
            printed = self.command("run", "--json", "-a", task.agent, task.prompt, folder=folder)
        except subprocess.TimeoutExpired:
            return ""
        messages = json.loads(printed)["last_run_result"]["messages"]
        return messages[0]["text"] if messages else ""

    def transcript(self) -> str:
        session = json.loads(self.command("sessions", "list", "--json"))[0]["session_id"]
        return self.command("sessions", "export", session)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks", description=__doc__)
    parser.add_argument("model", type=lambda word: Path(word).resolve(), help="a GGUF file")
    parser.add_argument("names", nargs="*", help="the tasks to run; by default all")
    parser.add_argument("--agentdesk", default=Path(sys.executable).with_name("agentdesk"))
    parser.add_argument("--tasks", type=Path, default=Path(__file__).with_name("tasks.toml"))
    parser.add_argument("--thinking", action="store_true", help="let the model think first")
    parser.add_argument("--transcripts", type=Path, help="a folder for each session's export")
    return parser.parse_intermixed_args()


def main() -> None:
    options = read_options()
    listed = tomllib.loads(options.tasks.read_text())
    tasks = {name: Task(**listed[name]) for name in options.names or listed}
    faults = []
    with TemporaryDirectory() as scratch:
        rig = Rig(options, Path(scratch, "home"))
        for agent in {task.agent for task in tasks.values()}:
            rig.add_agent(agent)
        try:
            for name, task in tasks.items():
                # The model sees the folder's name, which must not give the task away.
                folder = Path(scratch, "work")
                folder.mkdir()
                task.set_up(folder)
                began = time.monotonic()
                reply = rig.reply(task, folder)
                seconds = time.monotonic() - began
                faults.append(task.fault(folder, reply))
                print(f"{name:20} {seconds:4.0f} s  {faults[-1] or 'finished'}", flush=True)
                folder.rename(folder.with_name(f"after-{name}"))
                if options.transcripts:
                    options.transcripts.mkdir(parents=True, exist_ok=True)
                    (options.transcripts / f"{name}.json").write_text(rig.transcript())
        finally:
            rig.command("models", "unload")
    print(f"Finished {faults.count('')} of {len(faults)}.")


if __name__ == "__main__":
    main()
