"""One run of a plan: the state of each step, beside the result as it fills in."""

import time
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList, Static

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import AgentdeskError
from agentdesk.plans.output import formatted
from agentdesk.plans.progress import PlanRun, StepStatus
from agentdesk.plans.runs import Plans
from agentdesk.system.threads import in_thread
from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.pager.code_view import CodeView
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.key_hints import Hint
from agentdesk.ui.widgets.rows import Rows

Wish = Literal["resume", "stop", "find", "save", "delete", "decide"]
REFRESH_SECONDS = 0.4
_READING_SHARE = 0.05
"""Of a core. A long run is read less often, or watching it would cost by its square."""
LISTED = 150
"""Steps at a time. In a longer run, finished iterations give way to the others."""
_KEYS: dict[Wish, str] = {
    "resume": "r",
    "stop": "s",
    "decide": "ctrl+g",
    "find": "f",
    "save": "x",
    "delete": "d",
}
_LOOKS = {
    "done": ("✓", "$text-success"),
    "failed": ("✗", "$text-error"),
    "blocked": ("✗", "$text-error"),
    "running": ("◌", "$text-primary"),
    "waiting": ("!", "$text-warning"),
}


def state_mark(state: str) -> Content:
    symbol, colour = _LOOKS.get(state, ("·", "$text-muted"))
    return plain.text(f"{symbol} {state}", colour)


class RunScreen(Dialog[StepStatus | Wish]):
    """Dismisses with the step to open, or with what the user wants done to the run."""

    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"wish({wish!r})", wish, id=f"plan.{wish}") for wish, key in _KEYS.items()
    ]
    DEFAULT_CSS = """
    RunScreen {
        & #summary { height: 1; margin: 0 1; }
        & Horizontal { height: 1fr; margin-top: 1; }
        & Rows, & Rows:focus { width: 1fr; height: 1fr; max-height: 100%; border: none; }
        & CodeView { width: 1fr; margin-left: 1; }
        & .problem { height: auto; max-height: 3; }
    }
    """

    def __init__(
        self,
        plans: Plans,
        run: PlanRun,
        running_here: Container[str],
        needing_user: Callable[[], list[ToolCall]],
    ) -> None:
        """`running_here` holds the ids of the runs that this app carries out."""
        super().__init__(f"Plan {run.info.name} · {run.info.run_id}", large=True)
        self._plans = plans
        self._running_here = running_here
        self._needing_user = needing_user
        self._run_id = run.info.run_id
        self._state = run.info.state
        self._steps: list[StepStatus] = []
        self._rows: list[Content] = []
        self._result_text = ""
        self._due = 0.0
        self._summary = Static(id="summary")
        self._list = Rows()
        self._result = CodeView()
        self._problem = Static(classes="problem")

    def body(self) -> ComposeResult:
        yield from (self._summary, Horizontal(self._list, self._result), self._problem)

    def hints(self) -> Sequence[Hint]:
        return [Hint("enter", "open", self._list.action_select)] + [
            Hint(self.keys.widget_label(f"plan.{wish}", key), wish, partial(self.leave, wish))
            for wish, key in _KEYS.items()
            if wish != "decide" and self._offers(wish)
        ]

    def on_mount(self) -> None:
        self.call_after_refresh(self._update)
        self.set_interval(REFRESH_SECONDS, self._update_if_due)

    def action_wish(self, wish: Wish) -> None:
        if self._offers(wish):
            self.leave(wish)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        step = self._steps[event.option_index]
        if step.session_id or step.calls_session_id:
            self.leave(step)
        elif any(each.session_id for each in self._steps if each.name == step.name):
            self.leave("find")

    def on_option_list_option_highlighted(self) -> None:
        self._show_problem()

    def _offers(self, wish: Wish) -> bool:
        is_ours = self._run_id in self._running_here
        if wish == "resume":
            return not is_ours and self._state not in ("running", "done")
        return is_ours or wish != "stop"

    async def _update_if_due(self) -> None:
        if time.monotonic() >= self._due:
            await self._update()

    async def _update(self) -> None:
        def read() -> tuple[PlanRun, str]:
            began = time.thread_time()
            run = self._plans.state(self._run_id)
            result = formatted(run.result, "json")
            self._due = time.monotonic() + (time.thread_time() - began) / _READING_SHARE
            return run, result

        try:
            run, result = await in_thread(read)
        except AgentdeskError as error:
            self._problem.update(plain.text(error))
            return
        if result != self._result_text:
            self._result.set_blocks([("", result, "json")], keep_position=bool(self._result_text))
            self._result_text = result
        self._state = run.info.state
        self.show_hints()
        self._show_steps(run)

    def _show_steps(self, run: PlanRun) -> None:
        asking = {call.session_id for call in self._needing_user()}
        waits = {step for step in run.steps if asking & {step.session_id, step.calls_session_id}}
        info, key = run.info, self.keys.widget_label("plan.decide", _KEYS["decide"])
        self._summary.update(
            Content.assemble(
                state_mark(info.state),
                f"  {plain.bar(info.done / max(info.total, 1), 16)}  {info.done} of {info.total}  ",
                (f"{key} decides what waits" if waits else "", "$text-warning"),
            )
        )
        self._steps = _listed(run.steps)
        rows = [
            plain.spread(
                plain.text(" " * (1 if step.index is None else 3)) + plain.line(step.title),
                state_mark("waiting" if step in waits else step.state),
                self._list.size.width - 2,
            )
            for step in self._steps
        ]
        if rows != self._rows:
            self._rows, place = rows, self._list.highlighted or 0
            self._list.set_options(rows)
            self._list.highlighted = place
        self._show_problem()

    def _show_problem(self) -> None:
        place = self._list.highlighted or 0
        failed = [step for step in self._steps[place : place + 1] + self._steps if step.error]
        if failed and failed[0].index is None:  # It may only count the items that hold the cause.
            failed[1:] = [s for s in failed if s.name == failed[0].name and s.index is not None]
        else:
            del failed[1:]
        self._problem.update(plain.text(" ".join(str(step.error) for step in failed[:2])))


def _listed(steps: list[StepStatus]) -> list[StepStatus]:
    """An only iteration stands for its session."""
    several = {step.name for step in steps if step.index}
    single = {step.name for step in steps if step.index == 0 and not step.item} - several
    shown = [s for s in steps if s.index is not None or s.name not in single or s.calls_session_id]
    urgent = sorted(shown, key=lambda s: (s.index is not None, s.state in ("done", "skipped")))
    kept = set(urgent[:LISTED])
    return [step for step in shown if step in kept]
