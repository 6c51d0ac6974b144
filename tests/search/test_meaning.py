"""On a real model, which the first run downloads. It knows English only: the benchmark covers Chinese."""

import json

import pytest

from mem_universe.access import Caller
from mem_universe.errors import Unavailable
from mem_universe.search.model import Model
from tests.support import eventually, mem

MODEL = "Xenova/all-MiniLM-L6-v2"
NOTES = {
    "shared/car.md": "The automobile needs new tyres before winter.",
    "shared/bread.md": "Let the dough rise overnight.",
    "personal/dog.md": "The puppy has a vaccination on Tuesday.",
}


@pytest.fixture(scope="module")
def semantic():
    try:
        Model(MODEL)
    except Unavailable as error:
        pytest.skip(error.message)
    return {"MEM_SEMANTIC": "on", "MEM_SEMANTIC_MODEL": MODEL}


def test_a_daemon_embeds_in_the_background_and_finds_by_meaning(serve, semantic):
    daemon = serve(**semantic)
    for path, text in NOTES.items():
        daemon.save(path, text)
    eventually(lambda: daemon.status()["index"]["pending"] == 0)
    assert daemon.found("vehicle wheels") == ["shared/car.md"]
    assert daemon.found("dough")[0] == "shared/bread.md"
    daemon.delete(path="shared/car")
    assert daemon.found("vehicle wheels") == []
    assert json.loads(mem(daemon.home, "status", "--json", **semantic).stdout)["index"]["pending"] == 0


def test_vectors_are_cached_by_content_and_filters_hold(open_home, semantic, monkeypatch):
    def embedded(agent):
        texts, embed = [], Model.embed
        agent.internals.embeddings.load()
        with monkeypatch.context() as patch:
            patch.setattr(Model, "embed", lambda model, text: texts.append(text) or embed(model, text))
            agent.memory.maintenance.index_everything(lambda *_: None)
        return texts

    agent = open_home(**semantic)
    agent.by_hand(NOTES)
    assert sorted(embedded(agent)) == sorted(NOTES.values())
    agent.move(path="shared/car", to="shared/garage")
    agent.save("shared/new", "Zebras are striped.")
    assert agent.found("zebras")[0] == "shared/new.md"
    agent.internals.index.db.reset()
    assert embedded(agent) == ["Zebras are striped."]

    assert agent.found("dog vet appointment") == ["personal/dog.md"]
    assert agent.acting_as(Caller("reader", "read", ("shared/",))).found("dog vet appointment") == []


def test_without_its_model_keyword_search_goes_on_and_status_says_why(tmp_path):
    settings = {"MEM_SEMANTIC": "on", "MEM_SEMANTIC_MODEL": tmp_path / "no-model"}
    mem(tmp_path / "home", "write", "shared/a", stdin="tyres", **settings)
    assert "shared/a.md" in mem(tmp_path / "home", "search", "tyres", **settings).stdout
    assert "MEM_SEMANTIC_MODEL names no folder" in mem(tmp_path / "home", "status", **settings).stdout
