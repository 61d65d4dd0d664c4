"""A form made from a JSON Schema, with a second tab that holds the same value as JSON."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Select, Static

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.json_schema import parse_arguments, parse_json
from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.editor import Editor
from agentdesk.ui.widgets.key_hints import Hint

Values = dict[str, Any]


class Field:
    """One property. Text is typed as it is, a choice is picked, and all else is typed as JSON."""

    def __init__(self, name: str, schema: object, required: bool) -> None:
        self.name = name
        self._schema: Values = schema if isinstance(schema, dict) else {}
        self._required = required
        self._given = False
        kinds = [each.get("type") for each in self._schema.get("anyOf", [self._schema])]
        self._is_text = set(map(str, kinds)) - {"null"} == {"string"}
        self._choices = self._schema.get("enum") or ([True, False] if kinds == ["boolean"] else [])
        self.widget: Editor | Select[int]
        if self._choices:
            options = [(plain.line(each), place) for place, each in enumerate(self._choices)]
            self.widget = Select(options, prompt="Not set")
        else:
            self.widget = Editor()
        self.widget.border_title = plain.line(name + (" *" if required else ""))
        self.widget.border_subtitle = plain.line(self._schema.get("description", ""), limit=64)

    def show(self, values: Values) -> None:
        self._given, value = self.name in values, values.get(self.name)
        if isinstance(self.widget, Select):
            known = value in self._choices
            self.widget.value = self._choices.index(value) if known else Select.NULL
        elif value is None:
            self._given, self.widget.value = False, ""
        else:
            self.widget.value = (
                str(value) if self._is_text else json.dumps(value, ensure_ascii=False)
            )

    def read(self, values: Values) -> None:
        values.pop(self.name, None)
        if isinstance(self.widget, Select):
            if (place := self.widget.selection) is not None:
                values[self.name] = self._choices[place]
        elif self._is_text:
            if self.widget.value or self._required or self._given:
                values[self.name] = self.widget.value
        elif self.widget.value.strip():
            values[self.name] = parse_json(self.widget.value, self.name)


class SchemaForm(Dialog[bool]):
    """Stays open, with the reason, until `accept` takes the values without raising."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "flip", "Form or JSON", id="form.json", priority=True),
        Binding("ctrl+s", "submit", "Done", id="form.done", priority=True),
    ]
    DEFAULT_CSS = """
    SchemaForm {
        & VerticalScroll { height: auto; max-height: 60vh; }
        & #json { display: none; max-height: 60vh; }
        & .problem { display: none; }
        & Select {
            border: round $border-blurred;
            border-title-color: $text-muted;
            border-subtitle-color: $text-muted;
            &:focus { border: round $border; }
            & > SelectCurrent, &:focus > SelectCurrent {
                border: none;
                padding: 0 1;
                background: transparent;
            }
        }
    }
    """

    def __init__(
        self,
        title: str,
        schema: Values,
        values: Values,
        accept: Callable[[Values], Awaitable[object]],
        note: str = "",
    ) -> None:
        super().__init__(title)
        required = schema.get("required", [])
        properties = schema.get("properties", {})
        self._fields = [Field(name, each, name in required) for name, each in properties.items()]
        self._values = dict(values)
        self._accept = accept
        self._note = note
        self._form = VerticalScroll(*(field.widget for field in self._fields), can_focus=False)
        self._json = Editor(id="json")
        self._problem = Static(classes="problem")

    def body(self) -> ComposeResult:
        if self._note:
            yield Static(plain.text(self._note), classes="note")
        yield from (self._form, self._json, self._problem)

    def hints(self) -> Sequence[Hint]:
        # On a list of choices, Enter opens the list.
        picks = any(isinstance(field.widget, Select) for field in self._fields)
        done = self.keys.widget_label("form.done", "ctrl+s") if picks else self.keys.label("send")
        return [
            Hint(done, "done", self.action_submit),
            *([Hint("tab", "next", self.focus_next)] if len(self._fields) > 1 else []),
            Hint(self.keys.widget_label("form.json", "ctrl+t"), "form or JSON", self.action_flip),
        ]

    def on_mount(self) -> None:
        self._show(as_json=not self._fields)

    def on_editor_submitted(self) -> None:
        self.action_submit()

    def action_flip(self) -> None:
        try:
            self._read()
        except AgentdeskError as error:
            self._complain(error)
        else:
            self._show(as_json=not (self._json.display and self._fields))

    def action_submit(self) -> None:
        self.run_worker(self._submit(), exclusive=True, group="submit")

    async def _submit(self) -> None:
        try:
            await self._accept(self._read())
        except AgentdeskError as error:
            self._complain(error)
        else:
            self.leave(True)

    def _show(self, *, as_json: bool) -> None:
        self._json.display, self._form.display, self._problem.display = as_json, not as_json, False
        if as_json:
            self._json.value = json.dumps(self._values, ensure_ascii=False, indent=2)
        else:
            for field in self._fields:
                field.show(self._values)
        (self._json if as_json else self._fields[0].widget).focus()

    def _read(self) -> Values:
        if self._json.display:
            self._values = parse_arguments(self._json.value)
        else:
            for field in self._fields:
                field.read(self._values)
        return self._values

    def _complain(self, error: AgentdeskError) -> None:
        self._problem.update(plain.text(error))
        self._problem.display = True
