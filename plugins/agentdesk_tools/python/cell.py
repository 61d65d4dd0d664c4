"""What a cell sends, turned into text and attachments."""

import base64
import json
import re
from typing import Any

from agentdesk import SessionFile, ToolContext, as_shown
from agentdesk_tools.process import Output

PICTURE_LIMIT = 20
_PICTURES = {"image/png": "png", "image/jpeg": "jpg"}
_RICH = ("text/markdown", "text/latex", "application/json", "text/html")
_MERE_NAME = re.compile(r"(<[\w.]+ object( at \w+)?>)?")
_MISSING = re.compile(r"No module named '(\w+)'")


class Cell:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self.output = Output(context)
        self.files: list[SessionFile] = []
        self.error: str | None = None
        self.missing: str | None = None
        """The package whose absence is the error."""
        self.exits = False
        """The code has told the kernel to end, which it does a moment later."""

    def listen(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "stream":
            self.output.add(content["text"])
        elif kind == "error":
            self.error = _error(content)
            if trace := as_shown("\n".join(content["traceback"])):
                self.output.add_line(trace)
            if content["ename"] in ("ModuleNotFoundError", "ImportError"):
                missing = _MISSING.search(f"{self.error}\n{trace}")
                self.missing = missing[1] if missing else None
        elif kind in ("execute_result", "display_data", "update_display_data"):
            self._show(content["data"])
        elif kind == "execute_reply":
            if content["status"] == "error":  # A misused magic is reported only here.
                self.error = self.error or _error(content)
            self.exits = any(
                each["source"] == "ask_exit" and not each.get("keepkernel")
                for each in content.get("payload", ())
            )

    def _show(self, forms: dict[str, Any]) -> None:
        media_type = next((each for each in _PICTURES if each in forms), None)
        if media_type is None:
            self.output.add_line(as_shown(_as_text(forms)))
        elif len(self.files) == PICTURE_LIMIT:
            self.output.add_line(f"[A picture was left out: one call returns {PICTURE_LIMIT}.]")
        else:
            self._attach(forms[media_type], f"plot-{len(self.files) + 1}.{_PICTURES[media_type]}")

    def _attach(self, encoded: Any, name: str) -> None:
        try:
            data = base64.b64decode(encoded)
        except (ValueError, TypeError):
            self.output.add_line("[A picture was left out: it is damaged.]")
        else:
            self.files.append(self._context.attach(data, name))
            self.output.add_line(f"[Picture attached: {name}]")


def _error(content: dict[str, Any]) -> str:
    return as_shown(f"{content['ename']}: {content['evalue']}")[:1000].removesuffix(": ")


def _as_text(forms: dict[str, Any]) -> str:
    """The plain form, unless that only names the object, as it does for `Markdown`."""
    shown = forms.get("text/plain", "")
    if _MERE_NAME.fullmatch(str(shown)):
        shown = next((forms[each] for each in _RICH if each in forms), shown)
    return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
