import asyncio
import json
from types import SimpleNamespace

from agentdesk.ui.commands import sessions
from tests.support.models import pretend_pulled
from tests.support.scripted_server import Drop


async def exchange(user, server, question, answer):
    server.reply(answer)
    await user.send(question)
    await user.sees(answer)
    await user.idle()


def texts(user):
    return [message.text for message in user.chat.state.session.messages()]


async def test_a_session_is_renamed_pinned_and_archived_from_the_sidebar(open_app, server):
    async with open_app(size=(120, 40)) as user:
        await exchange(user, server, "older", "One.")
        await user.press("ctrl+n")
        await exchange(user, server, "newer", "Two.")
        sessions = user.chat.desk.store.sessions
        await user.press("ctrl+b")
        await user.until(lambda: user.chat.sidebar.sessions.has_focus)
        await user.press("down", "r")
        await user.dialog()
        await user.send("older [b")
        await user.sees("older [b")
        await user.until(lambda: not user.in_dialog)
        await user.press("p")
        await user.sees("★")
        assert [each.title for each in sessions.listed()] == ["older [b", "newer"]
        await user.press("a")
        await user.sees_no("older [b")
        assert [each.title for each in sessions.listed(archived=True)] == ["older [b"]


async def test_a_deletion_can_be_undone_and_is_final_once_the_app_closes(open_app, server, home):
    async with open_app() as user:
        await exchange(user, server, "zebrafish", "Striped.")
        await user.send("/delete")
        await user.sees_no("Striped.")
        await user.click("/undelete")
        await user.sees("Striped.")
        await user.send("/delete")
        await user.sees_no("Striped.")
    assert not any(b"zebrafish" in path.read_bytes() for path in home.glob("agentdesk.db*"))


async def test_a_second_deletion_has_its_own_time_to_be_undone(open_app, server, monkeypatch):
    waits = []

    def sleep(seconds):
        waits.append(asyncio.Future())
        return waits[-1]

    monkeypatch.setattr(sessions, "asyncio", SimpleNamespace(sleep=sleep))
    async with open_app() as user:
        await exchange(user, server, "zebrafish", "Striped.")
        for deletions in (1, 2):
            await user.send("/delete")
            await user.until(lambda deletions=deletions: len(waits) == deletions)
            if deletions == 2:
                waits[0].set_result(None)
                await user.settle()
            await user.send("/undelete")
            await user.sees("Striped.")


async def test_editing_a_message_makes_a_branch_and_the_old_one_stays(open_app, server):
    async with open_app() as user:
        await exchange(user, server, "A colour", "Red.")
        server.reply("Teal.")
        await user.send("/edit")
        await user.dialog()
        await user.send(" again")
        await user.sees("Teal.", "2/2")
        await user.idle()
        assert texts(user) == ["A colour again", "Teal."]
        await user.press("ctrl+t", "left")
        await user.sees("Red.", "1/2")
        assert texts(user) == ["A colour", "Red."]


async def test_another_agent_can_retry_a_reply_or_answer_one_message(open_app, server, home):
    (home / "agents/poet.toml").write_text(
        f'type = "openai-compatible"\nbase_url = "{server.url}"\nprompt = "Rhyme."\n'
    )
    async with open_app(agent_id="tester") as user:
        await exchange(user, server, "Hello", "Plain.")
        await exchange(user, server, "/retry poet", "Rhymed.")
        await exchange(user, server, "@poet More", "Rhymed more.")
        await exchange(user, server, "Last", "Plain again.")
        replies = [m for m in user.chat.state.session.messages() if m.role == "assistant"]
        assert [reply.agent_id for reply in replies] == ["poet", "poet", "tester"]
        assert texts(user)[2] == "More"


async def test_a_cut_reply_is_continued(open_app, server):
    async with open_app() as user:
        server.reply("Once upon", Drop())
        await user.send("A story")
        await user.sees("Once upon")
        await user.idle()
        await exchange(user, server, "/continue", " a time.")
        assert texts(user) == ["A story", "Once upon a time."]


async def test_a_fork_holds_the_messages_up_to_the_cursor(open_app, server):
    async with open_app() as user:
        await exchange(user, server, "first", "One.")
        await exchange(user, server, "second", "Two.")
        original = user.chat.state.session_id
        await user.press("ctrl+t", "up", "up", "f")
        await user.until(lambda: user.chat.state.session_id != original)
        assert texts(user) == ["first", "One."]


async def test_search_jumps_to_a_hit_on_a_side_branch_of_another_session(open_app, server):
    async with open_app() as user:
        await exchange(user, server, "Where?", "我住在北京的中心")
        await exchange(user, server, "/retry", "Elsewhere.")
        await user.press("ctrl+n", "ctrl+f")
        await user.dialog()
        await user.send("北京")
        await user.until(lambda: not user.in_dialog and user.chat.state.session)
        await user.sees("北京", "1/2")


async def test_find_walks_through_the_matches_in_a_session(open_app, server):
    async with open_app() as user:
        await exchange(user, server, "un café", "Oui.")
        await exchange(user, server, "encore", "CAFE noir.")
        await user.send("/find cafe")
        await user.is_told("2 of 2")
        await user.press("n")
        await user.is_told("1 of 2")
        assert user.main.transcript.current.text == "un café"


async def test_sessions_are_exported_and_imported(open_app, server, workspace):
    (workspace / "in.json").write_text(json.dumps([{"role": "user", "content": "From afar"}]))
    async with open_app() as user:
        await user.send("/import")
        await user.dialog()
        await user.send("in.json")
        await user.sees("From afar")
        await user.is_told("Imported 1 session.")
        await user.send("/export out.md")
        await user.is_told("Exported")
    assert "From afar" in (workspace / "out.md").read_text()


async def test_the_model_is_switched_for_one_session(open_app, server):
    server.models = ["test-model", "larger"]
    async with open_app() as user:
        await user.send("/model")
        await user.dialog()
        await user.send("larger")
        await user.sees("tester · larger")
        await exchange(user, server, "Hello", "Hi.")
    assert server.requests[-1].body["model"] == "larger"


async def test_the_model_that_is_shown_is_the_one_that_answers(open_app, chat, server):
    server.act_as_llamacpp()
    chat.configure(type="llamacpp")
    async with open_app() as user:
        await user.send("/model absent")
        await user.is_told("has only test-model")
        assert user.chat.state.spec.model == "test-model"
        await user.send(f"/model {pretend_pulled(chat.desk.folders, 'me/tiny')}")
        await user.sees("tester · tiny")
        assert user.chat.state.spec.base_url is None


async def test_an_odd_path_is_a_name_or_a_clear_mistake(open_app, server, workspace):
    async with open_app() as user:
        await exchange(user, server, "Hello", "Hi.")
        for typed, told in [
            ("/export ~$chat.md", "Exported"),
            ("/export .", "is a folder"),
            (f"/export {'x' * 300}", "Cannot write"),
            ("/import ~$one", "~$one"),
            ("/workspace ~$two", "~$two"),
            ("/plans ~$three", "~$three"),
        ]:
            await user.paste(typed)
            await user.press("enter")
            await user.is_told(told)
    assert "Hi." in (workspace / "~$chat.md").read_text()


async def test_a_list_that_typing_has_emptied_says_what_to_do(open_app, server):
    async with open_app() as user:
        await exchange(user, server, "Hello", "Hi.")
        await user.send("/sessions zebra")
        await user.sees("/search looks in the messages too")
