"""The one kind of error that bad files and bad options raise, and how it quotes them."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file or an option cannot be used. The message names the cause, and any cure."""


def shown(token: bytes | str) -> str:
    """A user's text as a message may hold it: quoted, short, and without control characters."""
    text = token.decode(errors="replace") if isinstance(token, bytes) else token
    return repr(text if len(text) <= 60 else text[:57] + "...")


def shortlist(words: Iterable[str], most: int) -> str:
    words = list(words)
    return ", ".join(words[:most]) + ", ..." * (len(words) > most)
