"""Units as they are written in headings and after numbers."""

import math
import re

TWO_WAYS = "mm:ss or hh:mm"

_TIME = {
    1e-9: "ns nsec nanos nanoseconds",
    1e-6: "us µs μs usec micros microsecond microseconds",
    1e-3: "ms msec msecs milli millis millisec millisecond milliseconds",
    1.0: "s sec secs second seconds sek seg mm:ss m:ss",
    60.0: "min mins minute minutes hh:mm h:mm",
    3600.0: "h hr hrs hour hours",
    86400.0: "day days",
}
_SECONDS = {word: scale for scale, words in _TIME.items() for word in words.split()}
_SCALES = "[cfk℃℉]|celsius|centigrade|fahrenheit|kelvin"
_DEGREES = rf"(?:[°º*]|deg(?:ree)?s?)[ ._]*(?:{_SCALES})?|[°º*]\w|{_SCALES}"
_OTHERS = re.compile(
    rf"[mkµu]?(?:v|a|w|n|nm|m|g|l|pa|hz|bar|rad|ohm)|{_DEGREES}|[%-]|%rh|cm|in|psi|rpm"
    r"|pwm|ppm|lux|raw|adc|pct|percent|(?:volt|amp|watt|count|step|tick)s?",
    re.IGNORECASE,
)
# After a space these may as well be part of a name, as in `Probe A`, `Flow in` or `Heater PWM`.
_DOUBTFUL = re.compile(r"[a-z*-]|in|pwm|raw|adc|amp|(?-i:MV)|(?:count|step|tick)s?", re.IGNORECASE)
_POWERS = {"n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "": 0, "k": 3, "M": 6}
_PREFIXED = re.compile(f"([{''.join(_POWERS)}]?)(V|A|W|N|Hz|Pa|bar|m|g|L|s)")
_BRACKETED = re.compile(r"(.*?)[(\[]([^()\[\]]*)[)\]]")


def seconds_in(unit: str) -> float | None:
    return _SECONDS.get(unit.lower().rstrip("."))


def takes_prefix(unit: str) -> bool:
    return bool(_PREFIXED.fullmatch(unit))


def ratio(unit: str, other: str) -> float:
    """How many of `other` make one `unit`. NaN unless they differ by an SI prefix alone."""
    one, two = _PREFIXED.fullmatch(unit), _PREFIXED.fullmatch(other)
    if one and two and one[2] == two[2]:
        return 10.0 ** (_POWERS[one[1]] - _POWERS[two[1]])
    return 1.0 if unit == other else math.nan


def is_time(name: str, unit: str) -> bool:
    """Whether a column's name or unit says that it is time."""
    named = name.lower().rpartition(".")[2] in ("t", "time", "timestamp", "tout")
    return named or unit == TWO_WAYS or seconds_in(unit) is not None


def is_temperature(unit: str) -> bool:
    """Whether a unit may be one of temperature. Bare degrees count, though angles have them too."""
    return bool(re.fullmatch(_DEGREES, unit.strip(), re.IGNORECASE))


def is_unit(text: str) -> bool:
    """Whether `text` is a common unit, or a ratio of them."""
    first = text.split("/")[0]
    return seconds_in(first) is not None or bool(_OTHERS.fullmatch(first))


def printable(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _after_space(heading: str) -> str:
    """The unit in `Temp °C`, `Temp deg C` or `Speed m/s`. That of `Force F/N` is after a slash."""
    for words in (2, 1):
        name, *last = heading.rsplit(" ", words)
        unit = " ".join(last)
        top, slash, per = unit.partition("/")
        if "/" not in name and _OTHERS.fullmatch(top):
            sure = seconds_in(per) if slash else not _DOUBTFUL.fullmatch(top)
            return unit if sure else ""
    return ""


def split_heading(heading: str) -> tuple[str, str]:
    """The name and the unit in `Temp (°C)`, `Temp [°C]`, `t / ms`, `Temp °C` or `time_ms`.

    The last two stay whole as names, since nothing in them marks where the name ends.
    """
    heading = printable(heading)
    if (match := _BRACKETED.fullmatch(heading)) and match[2].strip() and not match[2].isdigit():
        return match[1].strip(" _"), match[2].strip()
    if unit := _after_space(heading):
        return heading, unit
    name, _, unit = heading.partition("/")
    if name and is_unit(unit.strip()):
        return name.strip(), unit.strip()
    words = re.findall(r"[A-Z]?[a-zµμ]+|[A-Z]+", heading)
    if words and seconds_in(words[-1]) and (len(words) > 1 or len(words[0]) > 1):
        return heading, words[-1].lower()
    return heading, ""
