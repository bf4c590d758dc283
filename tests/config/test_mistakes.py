"""mistakes.txt holds a file, then `=>` and the message for it. Every secret in it is hunter2."""

from pathlib import Path

import pytest

from monitor.config.load import load
from monitor.core.errors import UsageError

TABLE = [
    case.split("\n=> ")
    for case in Path(__file__).with_name("mistakes.txt").read_text("utf-8").strip().split("\n\n")
]


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.delenv("DATABASE_URL", raising=False)

    def refusal(text, encoding="utf-8"):
        Path("monitor.yaml").write_text(text, encoding)
        with pytest.raises(UsageError) as raised:
            load(Path("monitor.yaml"))
        return str(raised.value)

    return refusal


@pytest.mark.parametrize(("text", "message"), TABLE, ids=[message[:60] for _, message in TABLE])
def test_a_mistake_is_named_with_its_line_and_without_its_secret(refusal, text, message):
    assert refusal(text) == f"monitor.yaml: {message}"
    assert "hunter" not in message


def test_all_mistakes_come_at_once_in_the_files_order(refusal):
    text = "models:\n  m: {treshold: 1}\nhorizn: 1d\nhorizn: 2d\nhttp: {tokn: a}\nstep: ${DATABASE_URL}\n"
    lines = refusal(text).splitlines()
    assert lines[0] == "monitor.yaml has 5 mistakes:"
    assert [line.split(": ")[1] for line in lines[1:]] == [
        "models.m.treshold",
        "horizn",
        "horizn",
        "http.tokn",
        "step",
    ]


def test_another_encoding_is_named(refusal):
    assert refusal("step: 1m\n# café au lait\n", "cp1252").endswith(
        "line 2: this is not plain text; save the file as UTF-8"
    )
