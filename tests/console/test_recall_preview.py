from playwright.sync_api import expect

GARDEN = "shared/projects/garden/"
NOTES = {
    "shared/rules/commits.md": "# Commit messages\nThey are imperative.",
    GARDEN + "README.md": "# Garden\nA watering scheduler.",
    GARDEN + "frost.md": "# Winter\nThe solenoid sticks below freezing.",
    GARDEN + "old.md": "---\nexpires: 2020-01-01\n---\n# A solenoid that sticks needs a hammer",
    "shared/lessons/bell.md": "# Bicycles\nOil the solenoid of the bell.",
}


def test_the_preview_shows_each_pack_and_why_a_note_came_or_stayed_out(daemon, sign_in):
    daemon.batch(operations=[{"op": "write", "path": path, "content": text} for path, text in NOTES.items()])
    page = sign_in(at="recall")
    page.get_by_label("Prompt or task").fill("the solenoid sticks when it is freezing")
    page.get_by_label("Project").fill("garden")
    page.get_by_role("button", name="Preview").click()

    def verdict(pack, name):
        return page.locator(f"#{pack} .verdict").filter(has=page.locator("a", has_text=name))

    expect(page.locator("#prompt .copyable")).to_contain_text("> The solenoid sticks below freezing.")
    expect(verdict("prompt", "frost.md")).to_contain_text("A sure match")
    expect(verdict("prompt", "old.md")).to_contain_text("It is expired")
    expect(verdict("prompt", "bell.md")).to_contain_text("It scores under")
    expect(verdict("briefing", "commits.md")).to_contain_text("It is a rule")
    expect(verdict("briefing", "frost.md")).to_contain_text("pointer")
    expect(page.locator("#tool .copyable")).to_contain_text("frost.md")
