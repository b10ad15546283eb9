"""Durations as people write them."""

import re

_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def to_seconds(text: str) -> int:
    """Any of sbatch's time formats, or a number with a unit.

    >>> [to_seconds(text) for text in ("30", "30:00", "0:30:00", "0-0:30", "0.5h")]
    [1800, 1800, 1800, 1800, 1800]
    """
    seconds = 0
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d)", text, re.ASCII):
        seconds = round(float(match[1]) * _UNIT_SECONDS[match[2]])
    elif match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text, re.ASCII):
        fields = [int(field) for field in match[2].split(":")]
        units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
        seconds = int(match[1] or 0) * 86400
        seconds += sum(field * unit for field, unit in zip(fields, units, strict=False))
    if seconds == 0:
        raise ValueError(f'write a time above zero, such as "02:00:00" or "90m", not {text!r}')
    return seconds


def duration_text(seconds: float) -> str:
    """Roughly.

    >>> [duration_text(seconds) for seconds in (0.3, 45, 200, 5400, 1e6)]
    ['1 s', '45 s', '3 min', '1.5 h', '278 h']
    """
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.{int(seconds < 36_000)}f} h"
