"""Sends alerts to the operator's webhook: each at least once, and from one dashboard only."""

import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from html import escape
from typing import Final
from urllib.parse import urlsplit

import msgspec

from stimmung.schemas.errors import StimmungError
from stimmung.streams.history.alerts import Alert, read_alerts
from stimmung.streams.stores.base import Store, Table

log = logging.getLogger(__name__)

DELIVERED: Final = Table("delivered", 10_000)
RETRY_SECONDS = 30
_TIMEOUT_SECONDS = 10
_GIVE_UP_AFTER = timedelta(hours=1)
_MOST_ALERTS = 100


@dataclass
class Webhook:
    """Its URL is often a secret, so it is never logged or stored."""

    url: str = field(repr=False)
    fault: str | None = None

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
        except ValueError:
            raise StimmungError("--webhook takes an http:// or https:// URL") from None

    def deliver(self, store: Store) -> None:
        oldest = datetime.now(UTC) - _GIVE_UP_AFTER
        alerts = [
            one for one in reversed(read_alerts(store, _MOST_ALERTS)) if one.raised_at > oldest
        ]
        keys = [
            blake2b(f"{self.url} {one.id}".encode(), digest_size=12).hexdigest() for one in alerts
        ]
        for key, alert, is_done in zip(keys, alerts, store.read(DELIVERED, keys), strict=True):
            if is_done or not store.claim(key, RETRY_SECONDS):
                continue
            former, self.fault = self.fault, self._send(alert)
            if self.fault:
                if self.fault != former:
                    log.warning("%s", self.fault)
                return
            store.put(DELIVERED, key, b"1")

    def _send(self, alert: Alert) -> str | None:
        import requests

        # Slack and Mattermost show `text`. In it, a watch's name must not become a mention.
        text = escape(alert.message, quote=False).replace("@", "@\u200b")
        try:
            with requests.post(
                self.url,
                json=msgspec.to_builtins(alert) | {"text": text},
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as response:
                if response.status_code < 300:
                    return None
                cause = f"it answers {response.status_code}"
        except (requests.RequestException, ValueError) as error:
            cause = type(error).__name__
        return f"The webhook has not taken an alert ({cause}). It is tried again for an hour."
