"""Where a post can be read on the web."""

import re

from stimmung.schemas.messages import Post

_WEB = re.compile(r"(?i)https?://[^\s/\\]\S{0,2000}")
_BLUESKY = re.compile(r"at://([\w:.%-]+)/app\.bsky\.feed\.post/([\w:.~-]+)")
_KEYS = "url", "link", "permalink", "uri"


def link_to(post: Post) -> str | None:
    """Only ever http or https.

    >>> link_to(Post(id="20", text="", source="x"))
    'https://x.com/i/status/20'
    >>> link_to(Post(text="", meta={"url": "javascript:alert(1)"}))
    """
    if post.source == "x" and post.id.isdecimal():
        return f"https://x.com/i/status/{post.id}"
    if post.id.startswith("at://") and (found := _BLUESKY.fullmatch(post.id)):
        return f"https://bsky.app/profile/{found[1]}/post/{found[2]}"
    for key, value in (post.meta or {}).items():
        if key.lower() in _KEYS and isinstance(value, str) and _WEB.fullmatch(value):
            return value
    return None
