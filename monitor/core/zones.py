"""Time zones, as people name them."""

from contextlib import suppress
from zoneinfo import ZoneInfo, available_timezones

from monitor.core.nearest import nearest


def zone_named(name: str) -> ZoneInfo:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    known = {zone.casefold(): zone for zone in available_timezones()}
    if exact := known.get(name.strip().casefold()):
        return ZoneInfo(exact)
    known |= {zone.rpartition("/")[2]: known[zone] for zone in sorted(known)}
    meant = known[nearest(name[:60], known) or "europe/amsterdam"]
    raise ValueError(f"{name[:60]!r} is not a time zone; give a name such as {meant}")
