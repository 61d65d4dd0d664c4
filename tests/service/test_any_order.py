"""Whatever the user does, in any order: requests are well formed, and effects are consented to."""

import asyncio
import itertools
import os
import re
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agentdesk.domain.calls import CallState
from agentdesk.domain.errors import StaleDecisionError
from tests.support.desks import Chat
from tests.support.properties import examples
from tests.support.scripted_server import Call, Drop

PICK = st.integers(0, 20)
REPLY = st.lists(st.sampled_from(["act", "act", "ask", "broken", "text", "drop"]), max_size=3)
UNDECIDED, UNSTARTED = ("awaiting_approval", "interrupted"), ("awaiting_approval", "approved")


def with_a_call(*states):
    return precondition(lambda self: self.pick(0, *states))


class User(RuleBasedStateMachine):
    def __init__(self, server, folder):
        super().__init__()
        self.runner = asyncio.Runner()
        server.rejected.clear()
        with patch.dict(os.environ, AGENTDESK_HOME=str(folder)):
            (folder / "work").mkdir()
            self.chat = Chat(server, folder / "work")
        self.names = map("n{}".format, itertools.count())
        self.approved, self.prompts, self.decided = set(), [], set()

    def teardown(self):
        self.runner.close()

    def pick(self, number, *states):
        calls = [call for call in self.chat.calls() if call.state in states or not states]
        return calls[number % len(calls)] if calls else None

    def void(self, calls):
        """From now on these must not run, nor be approved, unless they have started."""
        for call in calls:
            if call.state in UNSTARTED:
                assert self.chat.desk.store.calls.state(call.id) == "cancelled"
                self.approved.discard(call.arguments.get("text"))
                self.decided.add(call.id)

    def leave_branch(self, move):
        before = self.chat.calls()
        move()
        kept = {message.id for message in self.chat.session.messages()}
        self.void(call for call in before if call.message_id not in kept)

    def steps(self, reply):
        for kind, name in zip(reply, self.names, strict=False):
            yield {
                "act": Call("act", text=name),
                "ask": Call("ask_user", question=name),
                "broken": Call("act", '{"text'),
                "text": name,
                "drop": Drop(),
            }[kind]

    @initialize()
    def begin(self):
        self.send(["act", "ask", "act"])

    @rule(reply=REPLY)
    def send(self, reply):
        before = [
            call for each in self.chat.session.messages()[-1:] for call in each.requested_actions
        ]
        self.prompts.append(self.runner.run(self.chat.add(next(self.names))))
        self.void(before)
        self.resume(reply)

    @precondition(lambda self: self.chat.session.length())
    @rule(reply=REPLY)
    def resume(self, reply):
        replies = iter([list(self.steps(reply))])
        self.chat.server.always(lambda request: next(replies, "ok"))
        self.chat.server.requests.clear()
        result = self.runner.run(self.chat.run())
        assert result.result_type != "tool_call" or result.tool_calls
        assert self.chat.inbox.resumable() == []
        prompts = {each.text for each in self.prompts}.intersection(self.chat.texts())
        for request in self.chat.server.requests:
            assert prompts <= set(re.findall(r"n\d+", request.raw.decode()))

    @with_a_call(*UNDECIDED)
    @rule(number=PICK, edit=st.booleans(), reply=st.none() | REPLY)
    def approve(self, number, edit, reply):
        call = self.pick(number, *UNDECIDED)
        arguments = {"text": next(self.names)} if edit else call.arguments
        moved = self.chat.inbox.approve(call.id, arguments if call.tool_name == "act" else None)
        assert moved.state == "approved"
        self.approved.add(arguments.get("text"))
        self.decided.add(call.id)
        if reply is not None and self.chat.session.length():
            self.resume(reply)

    @with_a_call(*UNDECIDED)
    @rule(number=PICK)
    def deny(self, number):
        call = self.chat.inbox.deny(self.pick(number, *UNDECIDED).id)
        assert call.state.ended
        self.decided.add(call.id)

    @rule(number=PICK)
    def cancel(self, number):
        if (call := self.pick(number)) and not call.state.ended:
            assert self.chat.inbox.cancel(call.id).state == "cancelled"
            self.decided.add(call.id)
            self.approved.discard(call.arguments.get("text"))

    @rule(number=PICK)
    def decide_again(self, number):
        if (call := self.pick(number)) and call.id in self.decided:
            try:
                self.chat.inbox.approve(call.id)
            except StaleDecisionError:
                return
            raise AssertionError("A call was decided twice.")

    @with_a_call("awaiting_result")
    @rule(number=PICK)
    def answer(self, number):
        call = self.pick(number, "awaiting_result")
        self.runner.run(self.chat.inbox.answer(call.id, next(self.names)))

    @rule(number=PICK)
    def fork(self, number):
        session = self.chat.session
        self.leave_branch(lambda: session.rewind(number % (session.length() + 1)))

    @rule(number=PICK)
    def switch(self, number):
        prompt = self.prompts[number % len(self.prompts)]
        self.leave_branch(lambda: self.chat.session.switch_to(prompt.id))

    @rule()
    def restart(self):
        with patch.dict(os.environ, AGENTDESK_HOME=str(self.chat.desk.folders.config)):
            self.chat.restart()

    @with_a_call("approved")
    @rule(number=PICK)
    def die_in_a_call(self, number):
        """Its approval is spent, though nobody knows whether it had its effect."""
        call, store = self.pick(number, "approved"), self.chat.desk.store
        store.calls.move(call.id, {call.state}, CallState.RUNNING)
        store.database.change("UPDATE calls SET holder = 'dead' WHERE id = ?", call.id)
        self.approved.discard(call.arguments.get("text"))
        self.decided.discard(call.id)
        self.restart()
        assert call.id in [each.id for each in self.chat.inbox.calls()]

    @invariant()
    def requests_are_accepted(self):
        assert self.chat.server.rejected == []

    @invariant()
    def effects_are_approved_and_happen_once(self):
        effects = self.chat.effects
        assert set(effects) <= self.approved
        done = [
            call for call in self.chat.calls() if (call.tool_name, call.state) == ("act", "done")
        ]
        assert sorted(effects) == sorted(call.arguments["text"] for call in done)

    @invariant()
    def prompts_are_kept(self):
        tree = self.chat.desk.store.messages
        assert all(tree.get(prompt.id).text == prompt.text for prompt in self.prompts)

    @invariant()
    def a_branch_has_each_result_once(self):
        messages = self.chat.session.messages()
        results = [m.tool_call_id for m in messages if m.tool_call_id and m.kind != "pending"]
        assert len(results) == len(set(results))


@pytest.mark.hypothesis
def test_any_order_of_actions_keeps_the_promises(server, tmp_path):
    run_state_machine_as_test(
        lambda: User(server, Path(tempfile.mkdtemp(dir=tmp_path)).resolve()),
        settings=settings(examples(25), stateful_step_count=25),
    )
