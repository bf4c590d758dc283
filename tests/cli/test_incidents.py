"""How a report folds alerts into incidents."""

from monitor.alerts.alert import Alert
from monitor.cli.report import print_report


def test_an_incident_is_headed_by_the_alert_that_headed_its_page(capsys):
    shared = {"model": "m", "severity": "page", "began_at": 0, "fired_at": 60, "incident": "one"}
    alerts = [
        Alert(id=1, rule="drop", summary="MCC fell", **shared).to_json(),
        Alert(id=2, rule="undefined", summary="MCC is undefined", **shared).to_json(),
    ]
    print_report(
        {"events": {"read": 0, "rejected": {}}, "rejects": [], "warnings": [], "models": [], "alerts": alerts}
    )
    assert [line.strip() for line in capsys.readouterr().out.splitlines()[-3:]] == [
        "2  undefined (page), fired 1970-01-01T00:01:00Z",
        "MCC is undefined",
        "with drop",
    ]
