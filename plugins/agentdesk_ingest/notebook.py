"""Jupyter notebooks: each cell with its stored outputs. Nothing is run."""

import json
import re
from base64 import b64decode
from binascii import Error as Base64Error
from collections import Counter
from typing import TYPE_CHECKING, Any

from agentdesk import Document, IngestError, IngestSource, Section, as_shown
from agentdesk_ingest.failures import empty, parsing
from agentdesk_ingest.notes import not_read
from agentdesk_ingest.text import read_text

if TYPE_CHECKING:
    from agentdesk import MessagePart

MAX_PLOTS = 20

_INLINE_DATA = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]+")


def read(source: IngestSource) -> Document:
    with parsing(source, "a Jupyter notebook of format 4"):
        notebook = _json(source)
        cells = notebook["cells"]
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "")
        reader = _CellReader(source, language)
        sections = []
        for number, cell in enumerate(cells, 1):
            section = reader.section(cell, f"cell {number}")
            if section.text:
                sections.append(section)
            source.progress(number / len(cells))
    if not sections:
        raise empty(source)
    return Document(sections, not_read(reader.unread))


def _json(source: IngestSource) -> Any:
    try:
        return json.loads(read_text(source)[0])
    except json.JSONDecodeError as error:
        raise IngestError(
            f"{source.file_name} is damaged or is not a Jupyter notebook: "
            f"line {error.lineno} is not valid JSON.",
            "Mend it there, as after a merge conflict, or download it again.",
        ) from error


class _CellReader:
    def __init__(self, source: IngestSource, language: str) -> None:
        self.unread: Counter[str] = Counter()
        self._source = source
        self._language = language
        self._plots: list[MessagePart] = []

    def section(self, cell: dict[str, Any], label: str) -> Section:
        text = _joined(cell.get("source", ""))
        if cell["cell_type"] != "code":
            text, inline = _INLINE_DATA.subn("", text)
            self.unread["picture"] += inline + len(cell.get("attachments") or ())
            return Section(text, label)
        earlier = len(self._plots)
        parts = [_fenced(text, self._language)] if text else []
        outputs = "\n".join(filter(None, map(self._output, cell.get("outputs", ()))))
        if outputs:
            parts.append(f"Output:\n{_fenced(as_shown(outputs))}")
        return Section("\n\n".join(parts), label, tuple(self._plots[earlier:]))

    def _output(self, output: dict[str, Any]) -> str:
        if output["output_type"] == "stream":
            # A progress bar redraws its line, and only the last drawing is seen.
            lines = _joined(output["text"]).split("\n")
            return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
        if output["output_type"] == "error":
            summary = f"{output['ename']}: {output['evalue']}"
            trace = as_shown("\n".join(output.get("traceback", ())))
            return trace if summary in trace else f"{trace}\n{summary}".strip()
        data = output.get("data", {})
        if encoded := data.get("image/png") or data.get("image/jpeg"):
            return self._plot(_joined(encoded))
        text = _joined(data.get("text/markdown") or data.get("text/plain", ""))
        # With no text of its own, a rich output has at most a stand-in such as `<Figure>`.
        if data.keys() - {"text/plain"} and re.fullmatch(r"(<.*>)?", text):
            if "text/html" in data and (converted := _from_html(_joined(data["text/html"]))):
                return converted
            self.unread["rich output"] += 1
        return text

    def _plot(self, encoded: str) -> str:
        from agentdesk_ingest.image import picture

        if len(self._plots) == MAX_PLOTS:
            self.unread["further plot"] += 1
        else:
            try:
                self._plots.append(picture(self._source, b64decode(encoded)))
            except (IngestError, Base64Error):
                self.unread["damaged or oversized plot"] += 1
        return "[plot]"


def _from_html(markup: str) -> str:
    from agentdesk_ingest.markdown import Converter, parse

    return Converter().markdown(parse(markup))


def _joined(text: str | list[str]) -> str:
    return "".join(text).rstrip()


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
    return f"{fence}{language}\n{text}\n{fence}"
