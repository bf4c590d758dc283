"""A notice as plain text, for people."""

from monitor.alerts.message import Notice

_LINE = 1000
# Or the reader would take it that the model is well again.
_WITHOUT_RECOVERY = {
    "retired": "The model was retired: ",
    "new_baseline": "The baseline was replaced: ",
    "rule_off": "The rule was switched off: ",
    "ended": "The segment has ended: ",
    "rewound": "The events are being read again: ",
}


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def line(text: str, limit: int = _LINE) -> str:
    """With no control character, so that a name cannot forge a line or steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in clip(text, limit))


def headline(notice: Notice, limit: int = _LINE) -> str:
    state = notice.alert["severity"] if notice.firing else "resolved"
    why = "" if notice.firing else _WITHOUT_RECOVERY.get(notice.alert.get("reason", ""), "")
    return line(f"[{state.upper()}] {why}{notice.alert['summary']}", limit)


def details(notice: Notice) -> list[str]:
    """The diagnosis, and the alerts that are grouped under this one."""
    members = notice.alert.get("members", [])
    unlisted = notice.alert.get("member_count", 0) - len(members)
    return [
        *map(line, notice.alert.get("details", [])),
        *(line(f"• {member['summary']}") for member in members),
        *([f"• and {unlisted:,} more"] if unlisted else []),
    ]


def links(notice: Notice) -> dict[str, str]:
    named = {"Alert": notice.alert.get("url"), "Runbook": notice.alert.get("runbook")}
    return {name: line(link) for name, link in named.items() if link}


def footer(notice: Notice) -> list[str]:
    return [f"{name}: {link}" for name, link in links(notice).items()]
