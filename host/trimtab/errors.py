"""The one exception that trimtab raises on purpose."""


class Error(Exception):
    """A mistake or a failure that the user can act on. The message gives the cause and the cure."""
