import json
from pathlib import Path

DEMO_FEED = Path(__file__).parent.parent / "streams" / "demo_feed.jsonl"


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def read_lines(path):
    return parse_lines(path.read_text(encoding="utf-8"))
