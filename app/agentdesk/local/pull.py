"""Getting a model from Hugging Face: as GGUF where there is one, else by conversion."""

import asyncio
import importlib
import re
import shutil
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from agentdesk.domain.errors import ModelError, NotFoundError
from agentdesk.domain.folders import Folders
from agentdesk.domain.progress import Progress, Report, size_text
from agentdesk.local import gguf_files, library, registry
from agentdesk.local.hub import RemoteFile, Repository
from agentdesk.local.library import LocalModel
from agentdesk.system.files import cannot_write, private_folder

_NAME = re.compile(
    r"(?:(?:https://)?(?:huggingface|hf)\.co/)?"
    r"(?P<name>(?P<repo>\w[\w.-]{0,95}/\w[\w.-]{0,95})(?::(?P<quant>\w[\w.-]{0,63}))?)/?",
    re.ASCII,
)
_SPARE_DISK = 100_000_000


async def pull_model(folders: Folders, name: str, report: Report) -> LocalModel:
    """Get `REPO[:QUANT]` unless it is here. What a cancelled pull has fetched is used again."""
    if not (parsed := _NAME.fullmatch(name.strip())):
        raise ModelError(
            f"{name!r} is not the name of a Hugging Face repository.",
            "Write OWNER/REPOSITORY or OWNER/REPOSITORY:QUANT.",
        )
    name, repo, quant = parsed.group("name", "repo", "quant")
    lock = library.pull_lock(folders, repo)
    try:
        while not lock.acquire(timeout=0):
            report(Progress("Waiting for another download of this model", 0, 0))
            await asyncio.sleep(0.5)
        for model in library.list_models(folders):
            if model.is_called(name):
                return model
        async with aclosing(await asyncio.to_thread(Repository, repo)) as source:
            pull = _Pull(folders, name, source, await source.files(), report)
            if any(map(gguf_files.is_model, pull.files)):
                return await pull.fetch_gguf(quant)
            return await pull.convert(quant)
    except OSError as error:
        raise cannot_write(folders.models, error) from error
    finally:
        lock.release()


def delete_model(folders: Folders, name: str) -> None:
    """Unload and delete a pulled model, or else what an unfinished pull of it has left."""
    try:
        model = library.pulled_model(folders, name)
    except NotFoundError:
        parsed = _NAME.fullmatch(name)
        if not (parsed and library.unfinished_folder(folders, parsed["repo"]).is_dir()):
            raise
        if library.pull_lock(folders, parsed["repo"]).is_held():
            raise ModelError(f"{name} is being pulled.", "Stop that first.") from None
        library.remove_folder(library.unfinished_folder(folders, parsed["repo"]))
    else:
        registry.unload(folders, model.path)
        library.remove_folder(model.path.parent)


@dataclass
class _Pull:
    folders: Folders
    name: str
    source: Repository
    files: dict[PurePosixPath, RemoteFile]
    report: Report

    @property
    def work(self) -> Path:
        return library.unfinished_folder(self.folders, self.source.name)

    async def fetch_gguf(self, wanted: str | None) -> LocalModel:
        first = self._choose(wanted)
        quant = gguf_files.quant_of(first)
        if model := library.read_manifest(self._destination(quant)):
            return model
        paths = gguf_files.parts_of(first)
        if projector := gguf_files.best_projector(self.files):
            paths.append(projector)
        for file in await self._download([self._file(path) for path in paths]):
            try:
                await asyncio.to_thread(gguf_files.read_metadata, file)
            except ModelError:
                library.remove_folder(self.work)
                raise ModelError(
                    f"{file.name} in {self.source.name} is not a valid GGUF file.",
                    "Choose another quantization or repository.",
                ) from None
        return self._install(quant, first.name, projector.name if projector else None)

    async def convert(self, wanted: str | None) -> LocalModel:
        await asyncio.to_thread(importlib.import_module, "agentdesk.local.convert")
        from agentdesk.local import convert, llama_layout

        shards = [
            file
            for path, file in sorted(self.files.items())
            if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", str(path))
        ]
        if not shards:
            raise llama_layout.cannot_convert("it has no model.safetensors either")
        config = await self.source.read_json(self._file("config.json"))
        llama_layout.architecture(config)
        if (quant := (wanted or convert.QUANTS[0]).upper()) not in convert.QUANTS:
            raise ModelError(
                f"{self.source.name} has to be converted, and {quant} cannot be made that way.",
                f"Choose one of {', '.join(convert.QUANTS)}.",
            )
        if model := library.read_manifest(self._destination(quant)):
            return model
        tokenizer = await self.source.read_json(self._file("tokenizer.json"))
        settings = await self.source.read_json(self._file("tokenizer_config.json"))
        if template := self.files.get(PurePosixPath("chat_template.jinja")):
            settings["chat_template"] = (await self.source.read(template)).decode(errors="replace")
        title = self.source.name.partition("/")[2]
        layout = await asyncio.to_thread(
            llama_layout.read_layout, title, config, tokenizer, settings
        )

        total = sum(shard.size for shard in shards)
        weights = await self._download(shards, convert.converted_size(total, quant))
        target = self.work / f"{title}-{quant}.gguf"
        steps = convert.convert(layout, weights, quant, target)
        try:
            while (done := await _next_in_thread(steps)) is not None:
                self.report(Progress("Converting", done, total))
        except ModelError:
            library.remove_folder(self.work)
            raise
        for file in weights:
            file.unlink()
        return self._install(quant, target.name, None)

    def _choose(self, wanted: str | None) -> PurePosixPath:
        quants = {
            path: gguf_files.quant_of(path) for path in self.files if gguf_files.is_model(path)
        }
        # A repository may also hold a small draft model in the same quantization.
        ranked = sorted(quants, key=lambda p: (gguf_files.quant_rank(quants[p]), -self._size(p)))
        if not wanted:
            best = gguf_files.quant_rank(quants[ranked[0]])
            return ranked[0] if best < gguf_files.quant_rank("") else min(ranked, key=self._size)
        for prefix in ("", "UD-"):
            for path in ranked:
                if prefix + wanted.upper() in (quants[path].upper(), path.name.upper()):
                    return path
        raise ModelError(
            f"{self.source.name} has no {wanted} file.",
            f"It has {', '.join(sorted(set(quants.values())))}.",
        )

    def _size(self, first: PurePosixPath) -> int:
        return sum(self.files[p].size for p in gguf_files.parts_of(first) if p in self.files)

    def _file(self, path: str | PurePosixPath) -> RemoteFile:
        if file := self.files.get(PurePosixPath(path)):
            return file
        raise ModelError(f"{self.source.name} lacks {path}.", "Choose another repository.")

    async def _download(self, files: list[RemoteFile], more_disk: int = 0) -> list[Path]:
        targets = [private_folder(self.work) / file.path.name for file in files]
        for leftover in set(self.work.iterdir()) - set(targets):
            leftover.unlink()
        total = sum(file.size for file in files)
        here = sum(target.stat().st_size for target in targets if target.exists())
        needed, free = total - here + more_disk + _SPARE_DISK, shutil.disk_usage(self.work).free
        if needed > free:
            raise ModelError(
                f"{self.name} needs {size_text(needed)} of disk, and {size_text(free)} is free.",
                f"Make room in {self.folders.models}, or choose a smaller model.",
            )
        before = 0

        def report(size: int) -> None:
            self.report(Progress("Downloading", before + size, total))

        for file, target in zip(files, targets, strict=True):
            report(0)
            await self.source.download(file, target, report)
            before += file.size
        return targets

    def _destination(self, quant: str) -> Path:
        return library.model_folder(self.folders, self.source.name, quant)

    def _install(self, quant: str, file: str, projector: str | None) -> LocalModel:
        def model_in(folder: Path) -> LocalModel:
            sight = folder / projector if projector else None
            return LocalModel(self.name, folder / file, sight, self.source.name, quant)

        library.write_manifest(model_in(self.work))
        library.remove_folder(self._destination(quant))
        return model_in(self.work.rename(self._destination(quant)))


async def _next_in_thread(steps: Iterator[int]) -> int | None:
    """A cancelled step is waited for, so that nothing writes after the lock is released."""
    step = asyncio.ensure_future(asyncio.to_thread(next, steps, None))
    try:
        return await asyncio.shield(step)
    finally:
        await asyncio.wait([step])
