"""Numbers, as people read them."""


def figure(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def percent(share: float | None) -> str:
    """Formats a share. It gives 0% or 100% only when that is exact."""
    if share is None:
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    if (nearest := min(share, 1 - share)) < 0.0001:
        return "<0.01%" if share < 0.5 else ">99.99%"
    return f"{share:.{1 if nearest >= 0.01 else 2}%}"


def number(n: float) -> str:
    return f"{n:,.0f}"


def compact(n: float) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if n >= size:
            digits = 1 if n < 100 * size else 0
            return f"{n / size:.{digits}f}".removesuffix(".0") + unit
    return f"{n:g}"


def counted(n: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{n:,} {noun if n == 1 else plural}"
