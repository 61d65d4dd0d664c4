import pytest

from tests.support.command_line import write_agent
from tests.support.documents import SCAN, image, pdf, pdf_text
from tests.support.plans import echo, errors
from tests.support.scripted_server import Fail

BIG = "".join(f"item{n} costs {n * 7}\n" for n in range(3000)).encode()
MIXED = pdf([pdf_text("A covering letter."), SCAN])


@pytest.fixture
def run_on(bench, home, server, workspace):
    write_agent(home, server.act_as_llamacpp(2048), type="llamacpp")

    async def run_on(name, content, resource=None, **session):
        (workspace / name).write_bytes(content)
        resources = [{"identifier": name} | (resource or {})]
        return await bench.run(sessions={"s": {"resources": resources, "prompt": "go"} | session})

    return run_on


@pytest.mark.parametrize(
    ("name", "content", "resource", "cause"),
    [
        ("a.pdf", pdf([SCAN]), {"partial": True}, "cannot see"),
        ("a.pdf", MIXED, {}, "Only a part of a.pdf"),
        ("a.pdf", MIXED, {"in": "vars"}, "Only a part of a.pdf"),
        ("a.png", image(), {"in": "vars", "partial": True}, "a.png has no text"),
        ("a.html", b"<head><title>Loading</title></head>", {}, "only a title"),
        ("a.txt", BIG, {}, "too big for the model's window"),
    ],
    ids=["scan", "half a scan", "scan as text", "picture as text", "empty page", "big"],
)
async def test_a_file_that_would_not_reach_the_model_fails_unsent(
    run_on, server, name, content, resource, cause
):
    run = await run_on(name, content, resource, attempts=2)
    assert (run.info.state, run.result, server.requests) == ("failed", {}, [])
    assert cause in errors(run)


async def test_pictures_that_find_no_room_fail_the_item(run_on, server):
    server.act_as_llamacpp(2048, vision=True).always("Red.")
    assert (await run_on("a.png", image())).info.state == "done"
    assert "Pictures left out" in errors(await run_on("b.pdf", pdf([SCAN] * 3)))


async def test_a_refused_picture_is_not_answered_without_it(run_on, home, server):
    write_agent(home, server)
    server.reply(Fail(400, "This model does not support image input."))
    assert "cannot see" in errors(await run_on("a.png", image()))
    assert len(server.requests) == 1


async def test_a_server_that_drops_text_fails_the_item(run_on, server):
    server.act_as_llamacpp(32_000).always(echo, usage={"prompt_tokens": 500})
    assert "read only 500" in errors(await run_on("a.txt", BIG[:20_000]))


async def test_a_summary_does_not_stand_in_for_the_file(run_on, server):
    server.always("Noted, at some length. " * 25)
    run = await run_on("a.txt", BIG[:3500], prePrompt=["one", "two", "three", "four"])
    assert "a summary replaced a.txt" in errors(run)


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", BIG), ("a.png", image())], ids=["big", "picture"]
)
async def test_a_pre_call_that_reads_only_a_part_of_a_file_fails(bench, workspace, name, content):
    (workspace / name).write_bytes(content)
    calls = [{"name": "read_file", "args": {"path": name}, "in": "vars"}]
    run = await bench.run(sessions={"s": {"preCalls": calls, "prompt": "{{ .vars.read_file }}"}})
    assert f"only a part of {name}" in errors(run)


async def test_a_resumed_item_is_measured_anew(run_on, bench, server):
    assert (await run_on("a.txt", BIG, prePrompt="look")).info.state == "failed"
    server.act_as_llamacpp(32_000)
    assert (await bench.resume()).info.state == "done"
    assert "item2999" in server.requests[0].text


async def test_failed_files_do_not_keep_the_others_from_their_turn(run_on, workspace):
    for n in range(21):
        (workspace / f"a{n}.png").write_bytes(image())
    run = await run_on("z.txt", b"Hi.", {"identifier": "[az]*"}, prompt="{{ .it }}")
    assert (run.info.state, run.result) == ("failed", {"s": ["z.txt"]})
