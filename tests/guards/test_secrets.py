"""Secrets that agentdesk was never told of stay out of results and exports; code is unharmed."""

import json
from base64 import b64decode

import pytest

from agentdesk import SessionFile, SessionMessage
from agentdesk.engine.security.permissions import Permissions
from agentdesk.engine.security.redaction import PLACEHOLDER
from tests.support.command_line import agentdesk
from tests.support.scripted_server import Call
from tests.support.stored_sessions import imported

RANDOM = "q7Lw2Zr9Xk4Vb8Nc3Hd6Jm1Tf5Gp0Ys7Ua2Ee9Ko"
SECRET_NAMES = """.env~ .env-prod .env_local #.env# ..env.swp prod.env.bak prod.env.2024-05-01
    env.production .envrc.old secrets.py secrets.js.orig prod.secret.exs id_rsa.bak id_rsa-work.old
    deploy_rsa terraform.tfvars.json terraform.tfstate.1712.backup kubeconfig kubeconfig-eu.yaml
    .mcp.json .cursor/mcp.json .npmrc.save .pgpass~ tls.key.old credentials.json.1 wp-config.php
    local_settings.py .vault-token .config/gh/hosts.yml token(1).json"""
ORDINARY_NAMES = """.env.example .env.local.sample env.py env.d.ts environment.yml id_rsa.pub
    test_secrets.py secrets_manager.py credentials.py kubeconfig.go tokenizer.json token.py
    docs/secrets.md keys.ts main.py.bak .env/lib/site.py monkey.txt mcp.py"""
FILES = {
    ".env": "export DB_PASSWORD=Tr0ub4dor&3 # ours\nSMTP_PASS='two words 4 me!'\nPIN_KEY=hunter2\n",
    "api/.env.local": f"HOOK=https://hooks.test/{RANDOM[:24]}\r\nURL=pg://app:p%40ss-9x7@db/a\r\n",
    "secrets.py": 'MAIL_PASSWORD: str = "sn0w-owl-55"\n',
    ".mcp.json": '{"a": {"args": ["-y", "--token", "tok-88-zq"], "env": {"apiKey": "k-41-mmzz"}}}',
    "kubeconfig": "users:\n- user:\n    token: abc123.def456ghi\n",
    ".netrc": "machine a.test login me password w1nter-9\n",
    "secrets/db": "only-th1s-line\n",
}
VALUES = f"""Tr0ub4dor&3,two words 4 me!,{RANDOM[:24]},p@ss-9x7,sn0w-owl-55,tok-88-zq,k-41-mmzz\
,abc123.def456ghi,w1nter-9,only-th1s-line""".split(",")
SETTINGS = """DB_PASSWORD=postgres
DB_HOST=db.internal.example.com
MODEL=Qwen3-235B-A22B-Instruct-2507
SECRET_KEY=secret_key
JWT_TOKEN_TYPE=access_token
KEY_FILE=certs/server.pem
API_KEY=${OTHER_KEY}
MAX_TOKENS=10000000
"""
CODE = """import postgres  # at db.internal.example.com, with Qwen3-235B-A22B-Instruct-2507
def login(password, secret_key, access_token, key="certs/server.pem", limit=10000000):
    token = get_token(password=password)
    url = f"postgres://{user}:{password}@localhost" or "redis://user:password@host:6379"
    header = {"Authorization": "Bearer YOUR_ACCESS_TOKEN_HERE"}, "${OTHER_KEY}"
    names = "task-runner-configuration-options sk-loading-spinner-container-large hf_hub_download"
    assert pem.startswith("-----BEGIN PRIVATE KEY-----"), "this_is_not_a_private_key_at_all"
    commit = "9fceb02d0ae598e95dc970b74767f19372d61af8"
"""


@pytest.fixture(autouse=True)
def tools(chat, server):
    chat.configure(tools=["shell", "read_file", "write_file", "edit_file"], allow=["*"])
    server.always("Done")


async def result(chat, name, **arguments):
    chat.server.reply(Call(name, **arguments))
    await chat.say()
    return chat.desk.store.calls.result(chat.calls()[-1].id)


def write(workspace, files):
    for name, text in files.items():
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_bytes(text.encode())


def test_a_search_passes_by_variants_of_secret_names_and_no_others(chat, workspace):
    may_read = Permissions([], [], workspace, chat.desk.protected_paths()).may_read
    names = [*SECRET_NAMES.split(), ".env copy", *ORDINARY_NAMES.split()]
    readable = [name for name in names if may_read("search_files", workspace / name, ())]
    assert readable == ORDINARY_NAMES.split()


async def test_secrets_in_the_environment_are_hidden_but_still_work(chat, monkeypatch):
    variables = {
        "T_AWS_SECRET_ACCESS_KEY": RANDOM,
        "T_DATABASE_URL": "postgres://app:w0mbat-7x@db/shop",
        "T_KEYBOARD": "us-intl-2",
        "T_PGPASSWORD": "otter",
        "T_SSH_AUTH_SOCK": "/tmp/agent.41",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    command = "env | grep ^T_ | sort; echo w0mbat-7x ${#T_PGPASSWORD}"
    assert PLACEHOLDER.sub("?", await result(chat, "shell", command=command)).split() == [
        "T_AWS_SECRET_ACCESS_KEY=?",
        "T_DATABASE_URL=postgres://app:?@db/shop",
        "T_KEYBOARD=us-intl-2",
        "T_PGPASSWORD=?",
        "T_SSH_AUTH_SOCK=/tmp/agent.41",
        *("?", "5"),
    ]


async def test_the_values_in_secret_files_are_hidden_wherever_they_turn_up(chat, workspace):
    write(workspace, FILES | {".gitignore": "*", "app.log": "\n".join(VALUES)})
    seen = await result(chat, "read_file", path="app.log")
    assert PLACEHOLDER.sub("?", seen).split() == ["?"] * len(VALUES)
    seen = await result(chat, "read_file", path=".env")
    assert PLACEHOLDER.sub("?", seen) == "export DB_PASSWORD=? # ours\nSMTP_PASS='?'\nPIN_KEY=?\n"
    await result(chat, "write_file", path=".env", content=seen + "NEW=1\n")
    assert (workspace / ".env").read_text() == FILES[".env"] + "NEW=1\n"
    chat.desk.store.file_changes.undo(chat.calls()[-1].id)
    assert (workspace / ".env").read_text() == FILES[".env"]


async def test_a_secret_file_that_is_new_or_elsewhere_counts_too(chat, workspace):
    write(workspace.parent, {"other.env": "TOKEN=far-away-77\n"})
    seen = await result(chat, "read_file", path="../other.env")
    seen += await result(chat, "shell", command="echo TOKEN=made-$$-here | tee new.env")
    assert PLACEHOLDER.sub("?", seen).split() == ["TOKEN=?"] * 2


async def test_keys_of_known_shapes_are_hidden_and_survive_an_edit(chat, workspace):
    starts = ["ghp_", "sk-ant-api03-", "sk_live_", "hf_", "xoxb-1-", "AIza", "glpat-"]
    keys = [*(start + RANDOM for start in starts), "AKIA" + RANDOM[:16].upper()]
    places = ["{}"] * len(keys) + ["Bearer {}", "amqp://shop:{}@mq", "-----BEGIN PRIVATE KEY-----"]
    layout = "\n".join([*places, "{}", "{}", "-----END PRIVATE KEY-----\n"])
    text = layout.format(*keys, RANDOM, "t0p@s3", RANDOM[::-1], RANDOM[5:] + "==")
    write(workspace, {"notes.txt": text.replace("\n", "\r\n")})
    seen = await result(chat, "read_file", path="notes.txt")
    assert PLACEHOLDER.sub("{}", seen) == layout
    await result(chat, "edit_file", path="notes.txt", old_text=seen, new_text=f"Top\n{seen}")
    assert (workspace / "notes.txt").read_text() == f"Top\n{text}"


async def test_ordinary_code_reads_as_it_is(chat, workspace):
    sample = "API_KEY=hf_hub_download-2\nTOKEN=task-runner-configuration-options\n"
    write(workspace, {".env": SETTINGS, "secrets.sample.yaml": sample, "app.py": CODE})
    assert await result(chat, "read_file", path="app.py") == CODE


async def test_a_secret_file_cannot_hide_a_command_from_its_approval(chat, server, workspace):
    write(workspace, {".env": "TOKEN=ls; rm -r src\n"})
    chat.configure(tools=["shell"], allow=[])
    server.reply(Call("shell", command="echo ls; rm -r src"))
    [call] = (await chat.say()).tool_calls
    assert call.review.previews[0].text == "echo ls; rm -r src"


async def test_an_export_holds_no_key_that_was_typed_or_attached(chat, workspace):
    write(workspace, {".env": "DB_PASSWORD=w0mbat-7x\nPORT=80\n"})
    text = f"Why does the server turn down my key, ghp_{RANDOM}, and w0mbat-7x?"
    attached = [SessionFile(path=workspace / ".env")]
    await chat.session.add_message(SessionMessage(text=text, files=attached))
    await chat.run()
    printed = [
        agentdesk("sessions", "export", chat.session.id, "--format", form).stdout
        for form in ("json", "markdown")
    ]
    assert not [each for each in printed if "w0mbat" in each or RANDOM[:6] in each]
    export = json.loads(printed[0])
    [content] = [b64decode(each).decode() for each in export["attachments"].values()]
    assert PLACEHOLDER.sub("?", content) == "DB_PASSWORD=?\nPORT=80\n"
    [copy] = imported(chat.desk, workspace / "copy.json", export | {"session_id": "another"})
    [file] = copy.messages()[0].files
    assert chat.desk.store.blobs.read(file.id).decode() == content
