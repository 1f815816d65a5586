"""The page and the HTTP API. `server.py` puts the parts together."""
