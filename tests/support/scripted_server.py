"""A real HTTP server that answers chat requests from a script: the `server` fixture.

    server.reply("Hel", "lo")                          one reply, in two pieces
    server.reply(Think("hm"), Call("shell", command="ls"))
    server.reply("cut", finish="length")
    server.reply(Fail(429, "slow down", headers={"Retry-After": "0"}))
    server.reply("half", Drop())                       the stream ends with no terminal event
    server.reply("a", pause := Pause(), "b")           pause.reached.wait(5), pause.release()
    server.reply({"reasoning": "hm"}, b": ping\\n\\n")   a delta, and bytes, as they stand
    server.reply(lambda request: request.text.upper()) a function gives a step or a list of them
    server.always("ok")                                for whenever the queue is empty

`server.url` is the base URL and `server.requests` holds the chat requests. It is a plain OpenAI
server until `server.act_as_llamacpp()`. Like a strict server, it answers 400 to roles out of
order, unanswered calls and broken arguments; those refusals are also kept in `server.rejected`.
"""

import json
import re
import select
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from zlib import crc32

import pytest

CONTROL_TOKENS = ["<|im_start|>", "<|im_end|>", "<|endoftext|>"]
TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"


@dataclass
class Think:
    text: str


class Call:
    """A tool call. Its arguments are keywords, a dict, or JSON text that may be broken."""

    def __init__(self, name, arguments=None, /, **keywords):
        self.name = name
        given = keywords if arguments is None else arguments
        self.arguments = given if isinstance(given, str) else json.dumps(given)


@dataclass
class Fail:
    """An HTTP error. `error` is a message, the whole `error` object, or the body as bytes."""

    status: int
    error: str | dict | bytes = "It failed."
    headers: dict = field(default_factory=dict)


@dataclass
class Drop:
    """Ends the stream here: cleanly, or if `abrupt` in the middle of the HTTP body."""

    abrupt: bool = False


class Pause:
    """Holds the reply until it is released or the client goes away."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()
        self.release = self.released.set


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    raw: bytes
    body: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """The content of the last message, without the note on the environment."""
        return without_environment(self.messages[-1]["content"])

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]


def without_environment(content):
    note = re.compile(r"<environment>\n.*?\n</environment>\n\n", re.DOTALL)
    return note.sub("", content) if isinstance(content, str) else content


class ScriptedServer:
    def __init__(self):
        self.requests = []
        """The requests for a reply."""
        self.log = []
        """Every request."""
        self.rejected = []
        self.disconnected = threading.Event()
        self.models = ["test-model"]
        """Names, or whole entries of the model list."""
        self.api_key = None
        self.props = None
        self.routes = {}
        """A path, with the function of the request that gives its JSON or a `Fail`."""
        self._queue = deque()
        self._default = ([Fail(400, "The test queued no reply.")], None, None)
        self._closed = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def reply(self, *steps, finish=None, usage=None):
        """Queue one reply. `usage` is laid over the counts that the server makes."""
        self._queue.append((steps, finish, usage))

    def always(self, *steps, finish=None, usage=None):
        self._default = (steps, finish, usage)

    def act_as_llamacpp(self, context_size=8192, *, tools=True, calls=True, vision=False, slots=1):
        """Serve /props and /tokenize, and refuse what overflows. A token is 4 characters."""
        self.props = {
            "default_generation_settings": {"n_ctx": context_size},
            "total_slots": slots,
            "model_alias": "test-model",
            "model_path": "test-model.gguf",
            "modalities": {"vision": vision},
            "chat_template": TEMPLATE,
            "chat_template_caps": {"supports_tools": tools, "supports_tool_calls": tools and calls},
            "bos_token": "<|im_start|>",
            "eos_token": "<|im_end|>",
        }
        self.routes["/props"] = lambda request: self.props
        self.routes["/health"] = lambda request: {"status": "ok"}
        self.routes["/tokenize"] = _tokenize
        return self

    def close(self):
        """Stop listening, after which `url` refuses connections."""
        if not self._closed.is_set():
            self._closed.set()
            self._http.shutdown()
            self._http.server_close()

    def _answer(self, request):
        """JSON, a `Fail`, or a script of (steps, finish, usage)."""
        self.log.append(request)
        path = urlsplit(request.path).path
        wants_reply = path.endswith(("/v1/chat/completions", "/v1/responses", "/completion"))
        if wants_reply:
            self.requests.append(request)
        if self.api_key and request.headers["Authorization"] != f"Bearer {self.api_key}":
            return Fail(401, "Invalid API Key")
        if path in self.routes:
            return self.routes[path](request)
        if path.endswith("/v1/models"):
            return {"data": [{"id": m} if isinstance(m, str) else m for m in self.models]}
        if not wants_reply:
            return Fail(404, "File Not Found")
        if "messages" in request.body and (refusal := self._refusal(request)):
            return refusal
        script, finish, usage = self._queue.popleft() if self._queue else self._default
        steps = []
        for step in script:
            made = step(request) if callable(step) else step
            steps += made if isinstance(made, list | tuple) else [made]
        return steps[0] if steps and isinstance(steps[0], Fail) else (steps, finish, usage)

    def _refusal(self, request):
        is_prefill = self.props and request.messages[-1]["role"] == "assistant"
        if fault := _fault(request.messages[:-1] if is_prefill else request.messages):
            self.rejected.append(fault)
            return Fail(400, fault)
        size = _prompt_tokens(request)
        if self.props and size >= (window := self.props["default_generation_settings"]["n_ctx"]):
            error = {"type": "exceed_context_size_error", "n_prompt_tokens": size, "n_ctx": window}
            return Fail(400, error | {"message": "The request exceeds the context size."})
        return None


def sse(data):
    """One event, as bytes."""
    return b"data: " + json.dumps(data, ensure_ascii=False).encode() + b"\n\n"


def chunk(delta, finish=None):
    return sse({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def _prompt_tokens(request):
    sent = [request.body.get("messages"), request.body.get("tools")]
    return len(re.sub(r'"data:[^"]*"', "", json.dumps(sent, ensure_ascii=False))) // 4


def _tokenize(request):
    special = "|".join(map(re.escape, CONTROL_TOKENS))
    parsed = request.body.get("parse_special", True)
    pattern = f"{special}|(?:(?!{special}).){{1,4}}" if parsed else ".{1,4}"
    pieces = re.findall(pattern, request.body["content"], re.DOTALL)
    tokens = [{"id": crc32(piece.encode()), "piece": piece} for piece in pieces]
    return {"tokens": tokens if request.body.get("with_pieces") else [t["id"] for t in tokens]}


def _fault(messages):
    follows = {
        "system": [None],
        "user": [None, "system", "assistant"],
        "assistant": ["user", "tool"],
        "tool": ["assistant", "tool"],
    }
    previous, waiting, seen = None, set(), set()
    for message in messages:
        role = message["role"]
        if previous not in follows.get(role, []):
            return f"Roles must alternate: {role} follows {previous}."
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return "A tool message answers no call."
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        for call in message.get("tool_calls", []):
            if call["id"] in seen:
                return "A call id is used twice."
            seen.add(call["id"])
            waiting.add(call["id"])
            try:
                json.loads(call["function"]["arguments"]).keys()
            except (ValueError, TypeError, AttributeError):
                return "A call's arguments are not the text of a JSON object."
        previous = role
    if waiting:
        return "A tool call has no answer."
    return None if previous in ("user", "tool") else "The last message must be a user's or tool's."


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        script = self.server.script
        raw = self.rfile.read(int(self.headers["Content-Length"] or 0))
        request = Request(self.command, self.path, self.headers, raw, json.loads(raw or "{}"))
        self.close_connection = True
        answer = script._answer(request)
        try:
            if isinstance(answer, tuple):
                self._stream(request, *answer)
            elif isinstance(answer, Fail):
                error = {"message": answer.error} if isinstance(answer.error, str) else answer.error
                body = error if isinstance(error, bytes) else {"error": error}
                self._whole(answer.status, body, answer.headers)
            else:
                self._whole(200, answer, {})
        except OSError:
            script.disconnected.set()

    do_POST = do_GET

    def log_message(self, *_):
        pass

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def _whole(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        self._head(status, usual | headers)
        self.wfile.write(data)

    def _send(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _stream(self, request, steps, finish, usage):
        self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        calls = 0
        for step in steps:
            match step:
                case str():
                    self._send(chunk({"content": step}))
                case Think():
                    self._send(chunk({"reasoning_content": step.text}))
                case dict():
                    self._send(chunk(step))
                case bytes():
                    self._send(step)
                case Call():
                    opening = {"id": f"call_{calls}", "function": {"name": step.name}}
                    for part in (opening, {"function": {"arguments": step.arguments}}):
                        self._send(chunk({"tool_calls": [{"index": calls} | part]}))
                    calls += 1
                case Pause():
                    self._hold(step)
                case Drop():
                    if not step.abrupt:
                        self._send(b"")
                    return
                case _:
                    raise TypeError(f"{step!r} is not a step of a stream.")
        counts = {"prompt_tokens": _prompt_tokens(request), "completion_tokens": len(steps)}
        last = {"choices": [], "usage": counts | (usage or {})}
        if self.server.script.props:
            last["timings"] = {"cache_n": 0, "predicted_per_second": 50.0}
        ending = chunk({}, finish or ("tool_calls" if calls else "stop"))
        self._send(ending + sse(last) + b"data: [DONE]\n\n")
        with suppress(OSError):  # A client may leave as soon as it has read the end.
            self._send(b"")

    def _hold(self, pause):
        pause.reached.set()
        while not pause.released.wait(0.005):
            readable, _, _ = select.select([self.connection], [], [], 0)
            gone = readable and not self.connection.recv(1, socket.MSG_PEEK)
            if gone or self.server.script._closed.is_set():
                raise ConnectionResetError


@pytest.fixture
def server():
    scripted = ScriptedServer()
    yield scripted
    scripted.close()
