import re
from pathlib import Path

from pytest import approx

from monitor.core.times import DAY, HOUR
from monitor.query.history import history, overall
from tests.support.rig import Rig, T, outcome, pairs, prediction
from tests.support.web import viewing

PAGE = Path(__file__).parents[2] / "docs/history.md"
# As Grafana expands its macro.
RANGE = r"\1 BETWEEN '2026-01-01T00:00:00Z' AND '2026-02-01T00:00:00Z'"


def documented():
    queries = re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL)
    return [re.sub(r"\$__timeFilter\((\w+)\)", RANGE, query) for query in queries]


def figures(rows, column):
    return [None if row[column] is None else float(row[column]) for row in rows]


def test_the_queries_for_grafana_agree_with_history(database):
    rig = Rig(database, now=T + 2 * DAY + 3600, step="1h")
    for day, country, counts in [(0, "NL", [9, 1, 2, 8]), (1, "US", [0, 5, 0, 5]), (2, "BR", [4, 6, 5, 4])]:
        rig.send(pairs(counts, T + day * DAY, "fraud", segments={"country": country}))
    rig.send([prediction("waits", 1, model="fraud"), *pairs([1, 9, 9, 1], model="other")]).advance()
    window, daily, by_country = documented()

    latest = rig.model("fraud")["windows"]["24h"]
    assert rig.sql(window)[-1][1:] == approx((latest["mcc"], latest["mcc_low"], latest["mcc_high"]))
    with viewing(rig) as view:
        days = history(view, "fraud")
    assert figures(rig.sql(daily), 1) == approx([day["mcc"] for day in days])
    assert figures(rig.sql(daily), 2) == approx([20 / 21, 1, 1])

    rig.send(pairs({(2, 2): 7, (2, 0): 3}, T, "fraud", segments={"country": "NL"}))
    with viewing(rig) as view:
        worst_first = [overall(view, "fraud", segment=f"country={name}") for name in ("BR", "NL", "US")]
    assert figures(rig.sql(by_country), 2) == approx([country["mcc"] for country in worst_first])


def test_they_count_what_has_settled_with_its_default_outcome(database):
    models = {"fr*": {"settle": "1d", "default_outcome": 0}}
    rig = Rig(database, now=T + 2 * DAY + HOUR - 1, step="1h", models=models)
    for day in (0, 1):
        ts = T + day * DAY
        made = [
            prediction(f"{day}-{i}", int(i < 4 or i == 9), ts, "fraud", segments={"country": "NL"})
            for i in range(10)
        ]
        rig.send(made + [outcome(f"{day}-{i}", 1, ts) for i in range(5)])
    _, daily, by_country = documented()
    assert figures(rig.advance().sql(daily), 1) == approx([0.6, None])
    assert figures(rig.advance(rig.now + 1).sql(daily), 1) == approx([0.6, 0.6])
    assert figures(rig.sql(by_country), 2) == approx([0.6])

    rig.restart(step="1h")
    assert rig.advance(rig.now + HOUR).sql(
        "SELECT DISTINCT actual FROM mcc_counts WHERE settled_actual <> ''"
    ) == [("1",)]
