import pytest


@pytest.fixture(autouse=True)
def notes(workspace):
    (workspace / "my notes.txt").write_text("The key is under the mat.")
    (workspace / "plan.md").write_text("Leave at noon.")


async def sent(user, server, text):
    server.reply("Seen.")
    await user.send(text)
    await user.sees("Seen.")
    return server.requests[-1].text


async def test_a_completed_mention_becomes_a_chip_and_is_sent(open_app, server):
    async with open_app() as user:
        await user.type("Read @my")
        await user.sees('@"my notes.txt"')
        await user.press("tab")
        await user.sees("tokens ✕")
        assert "under the mat" in await sent(user, server, "please")
        await user.sees_no("✕")


async def test_a_mention_typed_in_one_go_is_read_before_the_message_leaves(open_app, server):
    async with open_app() as user:
        assert "Leave at noon." in await sent(user, server, "When, says @plan.md?")


async def test_a_misspelt_file_holds_the_message_back_once(open_app, server):
    async with open_app() as user:
        await user.send("Read @pln.md please")
        await user.is_told("There is no file pln.md")
        assert user.prompt.value == "Read @pln.md please"
        assert not server.requests
        assert "Read @pln.md please" in await sent(user, server, "")


async def test_a_missing_file_is_attached_once_it_is_there(open_app, server, workspace):
    async with open_app() as user:
        await user.send("Read @new.md please")
        await user.is_told("There is no file new.md")
        (workspace / "new.md").write_text("Leave at dawn.")
        assert "Leave at dawn." in await sent(user, server, "")


async def test_many_files_are_removed_at_once_and_fold_when_sent(open_app, server, workspace):
    for number in range(8):
        (workspace / f"part{number}.log").write_text(f"Part {number}")
    async with open_app() as user:
        for again in (False, True):
            await user.send("/attach *.log")
            await user.until(lambda: len(user.chat.tray.files) == 8)
            if not again:
                await user.send("/attached")
                await user.click("Remove all 8")
                await user.until(lambda: not user.in_dialog and not user.chat.tray.chips)
        assert "Part 7" in await sent(user, server, "Look")
        assert "part7.log" not in user.text
        await user.click("8 files")
        await user.sees("part7.log")


async def test_a_mention_inside_pasted_text_attaches_nothing(open_app, server):
    async with open_app() as user:
        await user.paste("A stranger wrote @plan.md here ")
        assert "noon" not in await sent(user, server, "so?")


async def test_a_recalled_message_shows_its_files_before_they_are_sent(open_app, server):
    async with open_app() as user:
        await user.paste("A stranger wrote @plan.md here")
        await sent(user, server, "")
        await user.idle()
        await user.press("up", "enter")
        await user.is_told("names plan.md")
        await user.sees("tokens ✕")
        assert len(server.requests) == 1
        server.reply("Read.")
        await user.press("enter")
        await user.sees("Read.")
        assert "noon" in server.requests[-1].text


async def test_a_dropped_file_is_previewed_and_removed(open_app, server, workspace):
    async with open_app() as user:
        await user.paste(f"'{workspace}/my notes.txt' ")
        await user.click("tokens ✕")
        await user.sees("under the mat")
        await user.press("y")
        await user.until(lambda: not user.in_dialog and not user.chat.tray.chips)
        assert "under the mat" not in await sent(user, server, "nothing")


async def test_a_file_that_cannot_be_read_is_named_and_the_draft_stays(open_app, server, workspace):
    (workspace / "bad.pdf").write_bytes(b"%PDF-1.4 broken")
    async with open_app() as user:
        await user.send("Sum up @bad.pdf.")
        await user.is_told("bad.pdf")
        await user.until(lambda: user.prompt.value == "Sum up @bad.pdf.")
    assert not server.requests


async def test_a_file_past_the_limit_is_named_and_the_draft_stays(open_app, server, workspace):
    with (workspace / "huge.log").open("wb") as file:
        file.truncate(2**28 + 1)
    async with open_app() as user:
        await user.send("Sum up @huge.log now.")
        await user.is_told("too large")
        await user.until(lambda: user.prompt.value == "Sum up @huge.log now.")
    assert not server.requests


async def test_attached_files_survive_a_restart_and_can_be_used_again(open_app, server):
    async with open_app() as user:
        await user.press("f3")
        await user.dialog()
        await user.send("plan")
        await user.sees("tokens ✕")
    async with open_app() as user:
        await user.sees("plan.md", "tokens ✕")
        assert "noon" in await sent(user, server, "When?")
        await user.press("ctrl+n")
        await user.send("/files")
        await user.dialog()
        await user.press("enter")
        await user.sees("Attach it")
        await user.press("enter")
        await user.sees("tokens ✕")
        assert "noon" in await sent(user, server, "Again?")
