"""The real model that tests run."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import platformdirs
import pytest

from agentdesk.domain.folders import Folders

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def small_model():
    """The path of SmolLM2-135M-Instruct as GGUF. It is pulled once for each user."""
    from agentdesk.local.pull import pull_model

    cache = platformdirs.user_cache_path("agentdesk-tests", appauthor=False)
    pull = pull_model(Folders(cache, cache), SMALL_MODEL, lambda progress: None)
    # A thread of its own leaves the tests' event loop alone. Workers queue on the pull's lock.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, pull).result().path


def pretend_pulled(folders, name):
    """An empty model that the library lists under `name`, which is returned."""
    from agentdesk.local.library import LocalModel, model_folder, write_manifest

    (folder := model_folder(folders, name, "Q8_0")).mkdir(parents=True)
    (folder / "model.gguf").touch()
    write_manifest(LocalModel(name, folder / "model.gguf", None, name, "Q8_0"))
    return name
