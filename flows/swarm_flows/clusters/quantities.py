"""Memory sizes and durations as people write them for SLURM."""

import re

_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def to_bytes(text: str) -> int:
    """Units are powers of 1024, as in SLURM, however they are spelled.

    >>> to_bytes("1.5 GB") == to_bytes("1536M")
    True
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(?:i?B)?", text, re.IGNORECASE | re.ASCII)
    if not match or float(match[1]) == 0:
        raise ValueError(f'write a size above zero, such as "500MB" or "16GB", not {text!r}')
    return int(float(match[1]) * 1024 ** (2 + "MGT".index(match[2].upper())))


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
