import pytest

from agentdesk import WarningEvent
from tests.support.command_line import write_agent
from tests.support.documents import xlsx
from tests.support.plans import errors


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def run_on(bench, workspace, warnings):
    async def run_on(files, session, **transformer):
        for name, content in files.items():
            (workspace / name).write_bytes(content)
        transformers = [{"name": "t", "onResource": "a.csv"} | transformer] if transformer else []
        bench.create(sessions={"s": session}, transformers=transformers)
        events = []
        run = await bench.resume(listener=events.append)
        warnings.extend(each.text for each in events if isinstance(each, WarningEvent))
        return run

    return run_on


ROWS = {
    "resources": [{"identifier": "a.csv", "in": "vars"}],
    "iterateOn": "vars.a_csv",
    "prompt": "{{ index .it 0 }}={{ index .it 1 }}/{{ len .it }}",
}


@pytest.mark.parametrize(
    "content",
    [
        b'name, price\ntea, "1,5"\n',
        b"sep=;\rname;price;\r;;\rtea ;1,5;\r",
        "name\tprice\r\n  \r\ntea\t1,5\r\n".encode("utf-16"),
    ],
)
async def test_csv_gives_the_same_rows_however_it_is_saved(run_on, warnings, content):
    run = await run_on({"a.csv": content}, ROWS, parser="csv")
    assert (run.result, warnings) == ({"s": ["name=price/2", "tea=1,5/2"]}, [])


async def test_a_title_above_the_header_is_pointed_out(run_on, warnings):
    content = b"Prices;\n;\nname;price\ntea;2\n"
    run = await run_on({"a.csv": content}, ROWS, parser="csv", jmesPath="[2:]")
    assert run.result == {"s": ["tea=2/2"]}
    assert "`[2:]`" in warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'a,b\n"1,2\n3,4\n', "line 2 has a stray quotation mark"),
        (xlsx(lambda book: book.add_worksheet().write(0, 0, "a")), "Save it as CSV"),
    ],
    ids=["quotation mark", "workbook"],
)
async def test_what_is_no_csv_fails_with_its_cause(run_on, server, content, cause):
    assert cause in errors(await run_on({"a.csv": content}, ROWS, parser="csv"))
    assert not server.requests


async def test_a_transformed_file_is_fitted_to_the_window_if_a_part_will_do(run_on, home, server):
    write_agent(home, server.act_as_llamacpp(2048), type="llamacpp")
    content = "".join(f"item{n},{n * 7}\n" for n in range(3000)).encode()
    session = {"resources": [{"identifier": "a.csv", "partial": True}], "prompt": "item2500?"}
    assert (await run_on({"a.csv": content}, session, parser="csv")).info.state == "done"
    assert "17500" in server.requests[0].text


async def test_a_glob_passes_by_empty_files(run_on, warnings):
    session = {"resources": ["*.md"], "prompt": "{{ .it }}"}
    run = await run_on({"a.md": b"", "b.md": b"Hi."}, session)
    assert (run.info.state, run.result) == ("done", {"s": ["b.md"]})
    assert warnings == ["Passed by files that are empty (1): a.md"]


async def test_a_folder_is_refused_with_its_glob(run_on, workspace):
    (workspace / "notes").mkdir()
    assert "write notes/*" in errors(await run_on({}, {"resources": ["notes"], "prompt": "go"}))
