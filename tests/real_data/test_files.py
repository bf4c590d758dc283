import json

import pytest

from tests.support.events import matrix
from tests.support.files import read_path, tally_of


def expected_matrix(folder):
    expected = json.loads((folder / "expected.json").read_text())["confusion_matrix"]
    labels = [str(label).casefold() for label in expected["labels"]]
    rows = zip(labels, expected["matrix"], strict=True)
    return {(actual, said): n for actual, row in rows for said, n in zip(labels, row, strict=True)}


def test_the_published_nfl_table_gives_its_matrix_and_its_ties_are_rejected(data):
    path = data / "nfl" / "nfl_games.csv"
    pieces = read_path(path, fields={"score": "prob1", "actual": "prob1_outcome", "ts": "date"})
    assert matrix(*pieces) == expected_matrix(data / "nfl")
    assert tally_of(pieces).rejected == {"score_as_label": 7}
    tie = pieces[0].rejects[0]
    assert "0.5 is a fraction" in tie.detail
    assert path.read_text().splitlines()[tie.offset - 1].endswith(",0.5")


@pytest.mark.parametrize("name", ["nba", "nfl"])
def test_gzipped_json_lines_give_their_matrix(data, name):
    pieces = read_path(data / name / "predictions.jsonl.gz") + read_path(data / name / "outcomes.jsonl.gz")
    assert matrix(*pieces) == expected_matrix(data / name)
