from mem_universe.cli.common import table


def test_columns_line_up_and_text_stays_text_at_any_width(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    long = "word " * 100 + "end"
    table([["  菜谱", "", "[red]a[/red] :cat:"], ["a/b.md", "", long], ["\x1b[2J", "", ""]])
    assert capsys.readouterr().out.splitlines() == [
        "  菜谱    [red]a[/red] :cat:",
        f"a/b.md    {long}",
        "\ufffd[2J",
    ]


def test_no_rows_print_nothing(capsys):
    table([])
    assert capsys.readouterr().out == ""
