import random

from mem_universe.access import Caller

WORDS = "deploy deployer cache server backup planet planer kubernetes 部署 缓存 服务器 备份 猫 the".split()  # noqa: SIM905
QUERIES = ["deploy", "cache server backup", "部署缓存", "猫", '"deploy cache"', "plan", "kuberntes", "the", "zebra"]


def test_nothing_outside_a_scope_moves_its_results_or_scores(agent):
    chance = random.Random(1)

    def notes(folder, count, longest):
        texts = (" ".join(chance.choices(WORDS, k=chance.randint(2, longest))) for _ in range(count))
        return {f"{folder}/{number}.md": text for number, text in enumerate(texts)}

    def answers():
        reader = agent.acting_as(Caller("reader", "read", ("shared/team/",)))
        return [reader.search(query=query, limit=limit)["results"] for query in QUERIES for limit in (1, 50)]

    agent.by_hand(notes("shared/team", 90, 60))
    alone = answers()
    assert all(alone[:-2])

    # More than the first stage walks, far shorter than those inside, and with many nearer completions of `plan`.
    outside = notes("personal", 1100, 6) | {"shared/glossary.md": "zebra = deploy"}
    outside["personal/words.md"] = " ".join(f"plan{a}{b}" for a in "abcd" for b in map(chr, range(0x430, 0x450))) * 2
    outside["personal/more.md"] = " ".join(f"plan{number}" for number in range(100))
    agent.by_hand(outside)
    assert len(agent.found("deploy", layer="personal", limit=50)) == 50
    assert answers() == alone
    agent.delete(path="personal/0.md")
    assert answers() == alone


def test_a_change_inside_a_scope_counts_at_once(agent):
    reader = agent.acting_as(Caller("reader", "read", ("shared/",)))

    def scores():
        return [[result["score"] for result in who.search(query="vpn")["results"]] for who in (reader, agent)]

    for path in ("shared/a", "shared/b", "shared/c"):
        agent.save(path, "vpn" if path.endswith("b") else "Something else entirely.")
    before = scores()
    agent.delete(path="shared/a")
    after = scores()
    assert before[0] == before[1] != after[0] == after[1]
