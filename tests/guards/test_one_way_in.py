"""Interfaces ask `service/` and the engine's nouns. They do not go round them to the store."""

import ast
from pathlib import Path

import agentdesk

ROOT = Path(agentdesk.__file__).parent
DOCTOR = ROOT / "cli" / "examination.py"


def uses(files, attribute):
    return {
        file
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == attribute
    }


def test_only_the_doctor_touches_a_desks_store():
    assert uses([*ROOT.glob("ui/**/*.py"), *ROOT.glob("cli/**/*.py")], "store") == {DOCTOR}


def test_above_the_store_only_call_states_moves_a_call():
    above = [file for file in ROOT.rglob("*.py") if file.parent.name != "store"]
    moving = [file for file in above if "calls.move" in file.read_text()]
    assert uses(moving, "move") == {ROOT / "engine" / "call_states.py"}
