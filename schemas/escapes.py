"""Undoes a source's escapes in one pass, so that what an author typed as `&amp;` stays."""

import html
import re
from html.entities import html5

_ENTITY = r"&(?:\#[0-9]{1,7}|\#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,10});"
_ENTITIES = re.compile(_ENTITY)
_ENTITIES_AND_CODES = re.compile(rf"{_ENTITY}|(?:\\u[0-9a-fA-F]{{4}})+")
_DOUBLED_QUOTE = re.compile(r'\\?""')


def unescape_html(text: str) -> str:
    """
    >>> unescape_html("&lt;3 &amp;lt; &notes")
    '<3 &lt; &notes'
    """
    return _ENTITIES.sub(_unescaped, text) if "&" in text else text


def unescape_semeval(text: str) -> str:
    r"""
    >>> unescape_semeval(r"Well\u002c R&amp;B \ud83d\ude00")
    'Well, R&B 😀'
    """
    return _ENTITIES_AND_CODES.sub(_unescaped, text)


def unescape_tweeteval(text: str) -> str:
    return unescape_semeval(_DOUBLED_QUOTE.sub('"', text))


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[0]
    if text[0] == "\\":
        return bytes.fromhex(text.replace("\\u", "")).decode("utf-16-be", "replace")
    return html.unescape(text) if text[1] == "#" or text[1:] in html5 else text
