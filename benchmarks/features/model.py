"""The real embedded model: the app's speed, the prompt cache, and the CPU of an app at rest."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

import httpx
import psutil

from agentdesk import Assignment, SessionFile, SessionMessage
from agentdesk.domain.folders import Folders
from agentdesk.domain.providers import Endpoint
from agentdesk.engine.agent_choice import Choice
from agentdesk.local.pull import pull_model
from agentdesk.local.server import serve_model
from benchmarks.features.rig import Figure, Home, Options, new_home, output
from benchmarks.term import RunError, Term
from benchmarks.wide.data import CACHE
from benchmarks.wide.rig import COMMAND
from tests.support.documents import long_pdf
from tests.support.scripted_server import Call, ScriptedServer

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PATIENCE = 300
_STORY = "Write a long story about a lighthouse keeper."
_CUT_OFF = "The reply was cut off"
_JOB = "for step in $(seq 60); do echo step $step; sleep 1; done"
_SMALL_TALK = 3 * (
    "Name one colour.",
    "Use read_file to read notes.txt.",
    "What is the capital of France?",
    "Use list_files to list the folder .",
    "What colour is snow?",
)
_FACTS = {
    "When does the ferry leave?": "The ferry leaves at noon.",
    "Who has the lantern?": "The lantern is in the shed.",
    "Use list_files to list the folder . Is the map there?": "The map is lost.",
    "How deep is the harbour?": "The harbour is nine metres deep.",
    "What does the otter eat?": "The otter eats crabs.",
}


def speed(options: Options) -> Iterator[Figure]:
    """Each side is timed from sending the prompt to having, or showing, the end of the reply."""
    tokens = 16 if options.quick else 200
    with _served(options, _exactly(tokens)) as (home, endpoint), _app(home) as term:
        ours, bare = [], []
        for _ in range(len(options.rounds(4)) + 1):
            bare.append(tokens / _bare_reply(endpoint, tokens))
            ours.append(tokens / _app_reply(home, term, tokens))
            term.send("\x0e")
            _see(term, "a new session", lambda text: _CUT_OFF not in text)
            term.pause(0.5)
    ours, bare = ours[1:], bare[1:]  # The first round fills the caches.
    ratio = median(mine / theirs for mine, theirs in zip(ours, bare, strict=True))
    basis = f"{median(ours):.1f} against {median(bare):.1f} a second"
    yield Figure("tokens a second, app / bare client", ratio, "≥", 0.9, "×", basis)


def cache(options: Options) -> Iterator[Figure]:
    """A request's cached tokens over all tokens of the request before, as the server counts."""
    sampling = {"temperature": 0, "max_tokens": 40}
    agent = {"tools": ["read_file", "list_files"], "context_size": 4096, "max_rounds": 2}
    with _served(options, sampling, prompt="Answer in a few words.", **agent) as (home, _):
        messages = asyncio.run(_chat(home))
    if not any(each.role == "tool" for each in messages):
        raise RunError("The model called no tool.")
    shares, compactions = {}, 0
    for before, reply in pairwise(each for each in messages if each.role == "assistant"):
        if not (before.usage and reply.usage and before.usage.input_tokens):
            raise RunError(f"A request failed: {before.error or reply.error}")
        if any(each.kind == "summary" for each in messages[before.depth : reply.depth]):
            compactions += 1
        else:
            shares[reply.depth] = (reply.usage.cached_tokens or 0) / before.usage.input_tokens
    worst = min(shares, key=shares.__getitem__)
    turn = sum(each.role == "user" for each in messages[:worst])
    calls = sum(len(each.requested_actions) for each in messages)
    basis = (
        f"lowest of {len(shares)} requests, in turn {turn}; "
        f"{calls} calls; {compactions} compactions left out"
    )
    yield Figure("previous request cached", min(shares[worst], 1) * 100, "≥", 95, "%", basis)


def rest(options: Options) -> Iterator[Figure]:
    """It counts the app, the loaded model's server and supervisor, and all of the job."""
    seconds = 10 if options.quick else 15
    with _served(options, _exactly(4)) as (home, _), closing(ScriptedServer()) as server:
        server.reply(Call("shell_job", command=_JOB))
        server.always("Started.")
        home.add_scripted_agent(server.url, tools=["shell_job"], allow=["shell_job"])
        with _app(home) as term:
            _app_reply(home, term, 4)
            share, basis = _cpu(term, seconds)
            yield Figure("CPU while idle", share, "<", 1, "% of a core", basis)
            _send(term, "@scripted Start the job.")
            _until(term, "the job", _job_runs)
            share, basis = _cpu(term, seconds)
            if not _job_runs():
                raise term.error("The job ended early.")
            yield Figure("CPU while a job runs", share, "<", 3, "% of a core", basis)


def _exactly(tokens: int) -> dict[str, object]:
    return {"temperature": 0, "max_tokens": tokens, "ignore_eos": True}


def _model_file(options: Options) -> Path:
    if options.model:
        return options.model.resolve()
    folder = CACHE.with_name("features")
    return asyncio.run(pull_model(Folders(folder, folder), MODEL, lambda progress: None)).path


@contextmanager
def _served(options: Options, sampling: object, **agent: object) -> Iterator[tuple[Home, Endpoint]]:
    model = str(_model_file(options))
    server = {"args": ["-t", str(options.threads)] if options.threads else []}
    with new_home() as home:
        home.add_agent("real", model=model, sampling=sampling, server=server, **agent)
        desk = home.desk
        start = serve_model(
            desk.agents.get("real"), desk.folders, desk.config.local, lambda _: None
        )
        try:
            yield home, asyncio.run(start)
        finally:
            output(COMMAND, "models", "unload")


@contextmanager
def _app(home: Home) -> Iterator[Term]:
    terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    with Term([COMMAND, "-a", "real"], os.environ | terminal, home.work) as term:
        _see(term, "the prompt", lambda text: "Message" in text)
        yield term


def _see(term: Term, what: str, shows: Callable[[str], bool]) -> None:
    if not term.wait(shows, PATIENCE):
        raise term.error(f"The app did not show {what}.")


def _until(term: Term, what: str, holds: Callable[[], bool]) -> None:
    """The terminal is not emulated meanwhile, which would take CPU from the model."""
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            term.pause(0.1)
            raise term.error(f"There is no sign of {what}.")
        time.sleep(0.25)


def _send(term: Term, text: str) -> float:
    term.send(text)
    term.expect(text, PATIENCE)
    term.pause(0.3)
    return term.send("\r")


def _app_reply(home: Home, term: Term, tokens: int) -> float:
    began = time.time()

    def ended() -> bool:
        for info in home.desk.store.sessions.newest(1):
            last = home.desk.session(info.session_id).last()
            if last and last.error and info.updated_at > began:
                if not last.usage or last.usage.output_tokens != tokens:
                    raise RunError(f"The app did not get {tokens} tokens. {last.error}")
                return True
        return False

    sent = _send(term, _STORY)
    _until(term, "the reply", ended)
    return term.expect(_CUT_OFF, PATIENCE) - sent


def _bare_reply(endpoint: Endpoint, tokens: int) -> float:
    body = _exactly(tokens) | {"messages": [{"role": "user", "content": _STORY}], "stream": True}
    url = f"{endpoint.base_url.removesuffix('/v1')}/v1/chat/completions"
    headers = {"authorization": f"Bearer {endpoint.api_key}"}
    with httpx.Client(headers=headers, timeout=PATIENCE, trust_env=False) as client:
        sent = time.monotonic()
        events = client.post(url, json=body).raise_for_status().text.split("data: ")
        seconds = time.monotonic() - sent
    if json.loads(events[-2])["timings"]["predicted_n"] != tokens:
        raise RunError(f"The bare client did not get {tokens} tokens.")
    return seconds


async def _chat(home: Home) -> list[SessionMessage]:
    """Twenty turns. A file that fits comes in mid-chat, and later one that outgrows the window."""
    (notes := home.work / "notes.txt").write_text("The key is under the blue pot.\n")
    (log := home.work / "log.pdf").write_bytes(long_pdf(20, dict(enumerate(_FACTS.values(), 7))))
    session, files = home.desk.new_session(home.work), {5: notes, len(_SMALL_TALK): log}
    for turn, question in enumerate([*_SMALL_TALK, *_FACTS]):
        if turn in files:
            await session.add_file(SessionFile(path=files[turn]))
        await session.add_message(question)
        await Assignment(Choice("real").agent(home.desk), session).run_until_breakpoint()
    await home.desk.aclose()
    return session.messages()


def _job_runs() -> bool:
    return any(_JOB in " ".join(each.info["cmdline"] or ()) for each in _started("cmdline"))


def _started(field: str) -> list[psutil.Process]:
    """The living processes that descend from this one, each with `field` in its `info`."""
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            process.info = process.as_dict([field])
        except psutil.NoSuchProcess:
            continue
        found.append(process)
    return found


def _cpu(term: Term, seconds: float) -> tuple[float, str]:
    """Percent of a core, once things have settled."""

    def used() -> dict[int, float]:
        return {each.pid: sum(each.info["cpu_times"][:4]) for each in _started("cpu_times")}

    term.pause(3)
    before, began = used(), time.monotonic()
    term.pause(seconds)
    after, scale = used(), 100 / (time.monotonic() - began)
    shares = {pid: (total - before.get(pid, 0)) * scale for pid, total in after.items()}
    basis = f"{len(shares)} processes for {seconds} s; the app's own {shares[term.child.pid]:.2f}%"
    return sum(shares.values()), basis
