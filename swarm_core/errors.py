"""Errors whose message alone tells the user the cause. The command line prints no traceback."""


class SwarmError(Exception):
    """The work cannot go on."""


class InputError(SwarmError, ValueError):
    """A setting, file, model or array that cannot be used."""
