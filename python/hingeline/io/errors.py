"""The one kind of error that bad files and bad options raise."""


class InputError(ValueError):
    """A file or an option cannot be used. The message names the cause, and any cure."""


def shown(token: bytes | str) -> str:
    """A user's text as a message may hold it: quoted, short, and without control characters."""
    text = token.decode(errors="replace") if isinstance(token, bytes) else token
    return repr(text if len(text) <= 60 else text[:57] + "...")
