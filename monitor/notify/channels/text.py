"""A notification as plain text, for people."""

from monitor.core.notification import Notification

_LINE = 1000
# Without these, the reader would take it that the model is well again.
_WITHOUT_RECOVERY = {
    "retired": "The model was retired: ",
    "deleted": "The model was deleted: ",
    "new_baseline": "The baseline was replaced: ",
    "rule_off": "The rule was switched off: ",
    "ended": "The segment has ended: ",
    "rewound": "The events are being read again: ",
}


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def line(text: str, limit: int = _LINE) -> str:
    """Returns text with no control character, so that a name cannot forge a line or steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in clip(text, limit))


def headline(notification: Notification, limit: int = _LINE) -> str:
    alert = notification.alert
    if notification.firing:
        return line(f"[{alert['severity'].upper()}] {alert['summary']}", limit)
    why = _WITHOUT_RECOVERY.get(alert["reason"], "")
    if accepted_by := alert.get("accepted_by"):
        why = f"{accepted_by} accepted this level, and the baseline was replaced: "
    return line(f"[RESOLVED] {why}{alert['summary']}", limit)


def details(notification: Notification) -> list[str]:
    """Returns the diagnosis, and the alerts that are grouped under this one."""
    members = notification.alert.get("members", [])
    unlisted = notification.alert.get("member_count", 0) - len(members)
    return [
        *map(line, notification.alert.get("details", [])),
        *(line(f"• {member['summary']}") for member in members),
        *([f"• and {unlisted:,} more"] if unlisted else []),
    ]


def links(notification: Notification) -> dict[str, str]:
    named = {"Alert": notification.alert.get("url"), "Runbook": notification.alert.get("runbook")}
    return {name: line(link) for name, link in named.items() if link}


def footer(notification: Notification) -> list[str]:
    return [f"{name}: {link}" for name, link in links(notification).items()]
