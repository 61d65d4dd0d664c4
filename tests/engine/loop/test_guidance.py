"""What a model without native calls may reply at each step of a request."""

import json
import re

import pytest

from agentdesk.engine.loop.intent import Intent
from agentdesk_providers.written_calls import call_text
from tests.support.scripted_server import Call

TOOLS = ["read_file", "search_files", "edit_file", "write_file", "shell", "ask_user"]
FILES = {
    "boat.py": "def hull():\n    return 1\n",
    "dock.py": "from boat import hull\nhull()\n",
    "test_boat.py": "from boat import hull\nassert hull() == 2\n",
    "trips.csv": "day,miles\n1,5\n",
}


@pytest.fixture(autouse=True)
def small_model(chat, server, workspace):
    for name, text in FILES.items():
        (workspace / name).write_text(text)
    server.act_as_llamacpp(calls=False).always("Done.")
    chat.configure(type="llamacpp", tools=TOOLS, allow=["shell", "edit_file"])


def calls(server, *made):
    for name, arguments in made:
        server.reply(call_text(name, json.dumps(arguments)))


def read(path):
    return "read_file", {"path": path}


def edit(path, old, new):
    return "edit_file", {"path": path, "old_text": old, "new_text": new}


def choices(request):
    """The tools that the request's grammar allows, and `answer` if it allows one."""
    grammar = request.body["grammar"]
    answer = {"answer"} if re.search(r"answer|\| first", grammar.partition("\n")[0]) else set()
    return set(re.findall(r'name\\": \\"(\w+)', grammar)) | answer


@pytest.mark.parametrize(
    ("said", "allowed"),
    [
        ("What does boat.py return?", {"read_file"}),
        ("Could you set the result in boat.py to 4?", {"read_file", "shell"}),
        ("Where is hull defined?", {"search_files"}),
        ("Create sail.txt", {"write_file", "edit_file", "shell"}),
        ("I want a script sail.py that counts to 3.", {"write_file", "edit_file"}),
        ("Use the shell tool to say hi.", {"shell"}),
        ("What is a monad?", {"answer"}),
        ("Who is logged in?", {"answer", "read_file", "search_files", "shell"}),
        ("Surprise me.", {"answer", *TOOLS}),
    ],
)
async def test_the_first_reply_is_narrowed_to_what_fits_the_request(chat, server, said, allowed):
    await chat.say(said)
    assert choices(server.requests[0]) == allowed
    assert server.requests[0].tools == TOOLS
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("said", "changes"),
    [
        ("Why is it slow, and can you fix it?", True),
        ("When it fails, add a retry.", True),
        ("The port should be 81.", True),
        ("Should I rename it, or delete it?", False),
        ("How would I add a retry", False),
        ("Fix nothing; explain it without changing anything.", False),
        ("Add up the miles.", False),
    ],
)
def test_an_order_is_told_from_a_question(said, changes):
    intent = Intent(said, [])
    assert intent.changes is changes
    assert not (changes and intent.is_question)


@pytest.mark.parametrize("said", ["Do the same for dock.py", "Cambia el puerto a 81."])
def test_what_is_not_understood_is_not_taken_for_a_question(said):
    assert not Intent(said, []).is_question


@pytest.mark.parametrize(
    "said",
    ["What does os.path.join do?", "Is Node.js fast?", "Sum up this file:\n\n" + "a.py " * 99],
)
def test_a_word_that_only_looks_like_a_file_forces_no_call(said):
    assert not Intent(said, ["main.py"]).is_work


async def test_a_question_is_never_offered_an_edit(chat, server):
    calls(server, read("boat.py"))
    await chat.say("Is there a bug in boat.py?")
    assert not choices(server.requests[1]) & {"edit_file", "write_file"}
    assert "The user's request: Is there a bug in boat.py?" in server.requests[1].text


async def test_a_failing_test_leads_to_its_code_and_the_fix_is_run(chat, server):
    calls(server, read("test_boat.py"), read("boat.py"), edit("boat.py", "1", "2"))
    calls(server, ("shell", {"command": "true"}))
    await chat.say("test_boat.py fails. Fix that.")
    _, code, fix, check, end = server.requests
    assert choices(code) == {"read_file"} and "test_boat" not in code.body["grammar"]
    assert choices(fix) & {"edit_file", "write_file"} == {"edit_file"}
    assert "The bug is in boat.py" in fix.text
    assert choices(check) == {"shell"} and "answer" in choices(end)
    assert end.messages[: len(check.messages)] == check.messages


async def test_a_test_leads_to_the_code_that_it_imports_whatever_its_name(chat, server, workspace):
    (workspace / "io.py").write_text("n = 1\n")
    (workspace / "test_it.py").write_text("from io import n\nassert n == 2\n")
    calls(server, read("test_it.py"))
    await chat.say("test_it.py fails. Fix that.")
    assert choices(server.requests[1]) == {"read_file"}
    assert "io.py" in server.requests[1].body["grammar"]


async def test_only_a_general_question_is_to_be_answered_from_knowledge(chat, server):
    await chat.say("What is a monad?")
    await chat.say("What is in boat.py?")
    assert ["own knowledge" in each.text for each in server.requests[:2]] == [True, False]


async def test_arithmetic_on_a_table_is_computed(chat, server):
    calls(server, read("trips.csv"), ("shell", {"command": "false"}))
    calls(server, ("shell", {"command": "echo 5"}))
    await chat.say("What is the total of the miles in trips.csv?")
    look, compute, again, end = server.requests
    assert r'"\"limit\": " ( "\"4\"" )' in look.body["grammar"]
    assert choices(compute) == choices(again) == {"shell"} and "answer" in choices(end)


async def test_a_table_s_odd_name_is_not_put_into_a_command(chat, server, workspace):
    (workspace / "$(date).csv").write_text("day,miles\n1,5\n")
    calls(server, read("$(date).csv"))
    await chat.say("What is the total of the miles?")
    assert "Compute it.)" in server.requests[1].text


async def test_new_code_is_drafted_first_and_added_code_is_appended(chat, server):
    await chat.say("Write sail.py, which counts to 3.")
    assert server.requests[0].body["grammar"].startswith("root ::= ( draft gap call )")
    calls(server, read("boat.py"))
    before = len(server.requests)
    await chat.say("Add a function keel() to boat.py.")
    assert "Keep the code that is there" in server.requests[before + 1].text


async def test_a_change_everywhere_is_told_what_it_has_missed(chat, server):
    calls(server, ("search_files", {"pattern": "hull", "glob": "dock.py"}))
    calls(server, edit("dock.py", "import hull", "import keel"), edit("dock.py", "hull", "keel"))
    await chat.say("Rename hull to keel everywhere.")
    *_, half, done = server.requests
    assert "Not changed yet: dock.py: hull()" in half.text and "Not changed" not in done.text


async def test_a_repeated_call_gets_a_different_answer(chat, server):
    calls(server, read("boat.py"), read("boat.py"), edit("boat.py", "1", "4"))
    await chat.say("Change boat.py to return 4.")
    _, once, twice, _ = server.requests
    assert "before" not in once.text and "You made this call before" in twice.text
    assert "read_file" not in choices(twice)


async def test_a_model_that_only_repeats_itself_must_answer(chat, server):
    calls(server, read("boat.py"), read("boat.py"))
    await chat.say("What does boat.py return?")
    assert choices(server.requests[2]) == {"answer"}


async def test_an_edited_file_is_not_then_written_over(chat, server):
    calls(server, read("boat.py"), edit("boat.py", "1", "4"))
    await chat.say("Change boat.py to return 4.")
    assert choices(server.requests[2]) == {"answer", *TOOLS} - {"write_file"}


async def test_a_claim_without_a_change_gets_one_more_chance_and_no_more(chat, server):
    calls(server, read("boat.py"))
    server.always("I have changed it.")
    result = await chat.say("Change boat.py to return 4.")
    assert [m.kind for m in chat.session.messages()].count("nudge") == 1
    assert len(server.requests) == 3 and "answer" not in choices(server.requests[2])
    assert result.result_type == "message_response"


async def test_a_reply_that_finds_nothing_to_change_stands(chat, server):
    calls(server, read("boat.py"))
    server.always("It already returns 1.")
    await chat.say("Change boat.py to return 1.")
    assert len(server.requests) == 2


async def test_a_denial_ends_the_guidance(chat, server):
    chat.configure(type="llamacpp", tools=TOOLS, deny=["edit_file"])
    calls(server, edit("boat.py", "1", "4"))
    await chat.say("Change boat.py to return 4.")
    assert len(server.requests) == 2 and choices(server.requests[1]) == {"answer", *TOOLS}


async def test_a_model_with_native_calls_is_left_alone(chat, server):
    server.act_as_llamacpp().always("I will edit it.")
    server.reply(Call("read_file", path="boat.py"))
    await chat.say("Change boat.py to return 4.")
    first, second = server.requests
    assert "tool_choice" not in first.body and second.text == FILES["boat.py"]
