"""The one exception family that users see."""


class SkitterError(Exception):
    """A failure that a user can act on. The message is one line that names the cause."""
