"""Ids that met for a long time, and have stopped."""

import json

import pytest


@pytest.fixture
def check(user, tmp_path):
    def check(said, actual):
        for name, events in (("said", said), ("actual", actual)):
            (tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))
        user.check(sources=[{"file": str(tmp_path / f"{name}.jsonl")} for name in ("said", "actual")])

    return check


def with_newest(events, change):
    return events[:-20] + [event | {"id": change(event["id"])} for event in events[-20:]]


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("change", ["ord-{}".format, str.upper])
def test_a_new_spelling_is_found_and_mended(user, check, traffic, side, change):
    sides = list(traffic())
    sides[side] = with_newest(sides[side], change)
    check(*sides)
    assert user.kinds() == ["ids"] and "the newest 20 ids" in user.said("ids")
    user.paste()
    assert "200 of the 200 ids" in user.said("ids")


def test_ids_of_another_kind_are_a_problem(user, check, traffic):
    said, actual = traffic()
    check(said, with_newest(actual, lambda id: f"{int(id, 16) % 10**6:06}/7"))
    assert user.kinds() == ["ids"] and "has ids like 999999/9, and had xxxxxxxxxxxxxxxx" in user.said("ids")


def test_predictions_that_stopped_give_a_warning_and_scattered_misses_none(user, check, traffic):
    said, actual = traffic()
    check(said[:-20], actual)
    assert "ids" in user.kinds("warning")
    check(said[:-3:2], actual)
    assert "ids" in user.kinds("ok")
