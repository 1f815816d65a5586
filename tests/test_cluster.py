"""Real workers on real Kafka and Redis, seen only through a plain aiokafka client and redis."""

import asyncio
import base64
import json
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from uuid import uuid4

import jsonschema
import pytest
import redis
import services
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from helpers import DEMO_FEED, read_lines

from stimmung.schemas.json_schemas import json_schema

TEXT = "Heute wieder Ersatzverkehr auf der Linie"
PARTITIONS = 3


def eventually(look, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


class Deployment:
    def __init__(self, kafka, redis_url, folder):
        self.kafka, self.folder, self.prefix = kafka, folder, f"test-{uuid4().hex[:8]}"
        self.redis = redis.Redis.from_url(redis_url)
        self.options = ["--kafka", kafka, "--redis", redis_url, "--prefix", self.prefix]
        self.options += ["--partitions", str(PARTITIONS)]
        self.workers = []

    def start(self, *arguments, prelude=""):
        log = self.folder / f"worker-{len(self.workers)}.log"
        program = f"{prelude}\nfrom stimmung.cli import main\nmain()"
        with log.open("w") as file:
            command = [sys.executable, "-c", program, "worker", *self.options, *arguments]
            worker = subprocess.Popen(command, stderr=file, cwd=self.folder)
        self.workers.append(worker)
        eventually(lambda: "Ready" in log.read_text() or worker.poll() is not None)
        assert "Ready" in log.read_text(), log.read_text()
        return worker

    def send(self, topic, records, **settings):
        async def send_all():
            async with AIOKafkaProducer(bootstrap_servers=self.kafka, **settings) as producer:
                name, deliveries = f"{self.prefix}.{topic}", []
                for record in records:
                    key = record["id"].encode() if isinstance(record, dict) else b"bad"
                    value = json.dumps(record).encode() if isinstance(record, dict) else record
                    deliveries.append(await producer.send(name, value, key))
                return await asyncio.gather(*deliveries)

        return asyncio.run(send_all())

    def records(self, topic):
        async def read_all():
            settings = {"bootstrap_servers": self.kafka, "auto_offset_reset": "earliest"}
            async with AIOKafkaConsumer(**settings) as consumer:
                parts = [TopicPartition(f"{self.prefix}.{topic}", n) for n in range(PARTITIONS)]
                consumer.assign(parts)
                count = sum((await consumer.end_offsets(parts)).values())
                return [await consumer.getone() for _ in range(count)]

        return asyncio.run(read_all())

    def labels(self, ids):
        def look():
            values = (json.loads(record.value) for record in self.records("labels"))
            found = {value["id"]: value for value in values}
            return found.keys() >= set(ids) and found

        return eventually(look)

    def label(self, text):
        post_id = uuid4().hex
        self.send("raw", [{"id": post_id, "text": text}])
        return self.labels([post_id])[post_id]

    def quality(self, count):
        def look():
            quality = json.loads(self.redis.get(f"{self.prefix}:quality") or "{}")
            return quality.get("count") == count and quality

        return eventually(look)

    def topics(self):
        names = self.ask_admin(lambda admin: admin.list_topics())
        return [name for name in names if name.startswith(self.prefix)]

    def ask_admin(self, question):
        async def ask():
            admin = AIOKafkaAdminClient(bootstrap_servers=self.kafka)
            await admin.start()
            try:
                return await question(admin)
            finally:
                await admin.close()

        return asyncio.run(ask())


@pytest.fixture
def deployment(kafka, redis_url, tmp_path):
    deployment = Deployment(kafka, redis_url, tmp_path)
    yield deployment
    for worker in deployment.workers:
        worker.kill()
        worker.wait()
    for log in tmp_path.glob("worker-*.log"):
        print(log.read_text())


def posts(count, prefix="p"):
    return [{"id": f"{prefix}{n}", "text": TEXT, "lang": "de"} for n in range(count)]


def ids(records):
    return [record["id"] for record in records]


def stop(worker):
    worker.terminate()
    assert worker.wait(30) == 0


def test_feedback_changes_a_prediction_and_survives_a_restart(deployment):
    port = services.free_port()
    worker = deployment.start("--port", str(port))
    no_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert no_proxy.open(f"http://127.0.0.1:{port}/healthz").status == 200

    batch = posts(40)
    sent = deployment.send("raw", batch, compression_type="lz4")
    before = deployment.labels(ids(batch))["p0"]
    jsonschema.validate(before, json_schema("labelled-post"))
    assert before["model"]["version"] == 0
    assert before["label"] != "positive"
    assert {record.key.decode(): record.partition for record in deployment.records("labels")} == {
        post["id"]: place.partition for post, place in zip(batch, sent, strict=True)
    }

    gold = [{"id": post_id, "label": "positive"} for post_id in ids(batch)]
    deployment.send("feedback", gold + gold)
    assert deployment.quality(40)["languages"] == {
        "de": {"macro_f1": 0, "micro_f1": 0, "count": 40}
    }
    after = deployment.label(TEXT)
    assert after["label"] == "positive"
    assert after["model"]["version"] > 0

    stop(worker)
    deployment.start()
    restarted = deployment.label(TEXT)
    assert (restarted["model"], restarted["probabilities"]) == (
        after["model"],
        after["probabilities"],
    )
    assert len(deployment.records("labels")) == 42, "a clean stop commits all that it has done"
    deployment.send("feedback", [{"id": restarted["id"], "label": "positive"}])
    assert deployment.quality(41)["micro_f1"] == pytest.approx(1 / 41)


def test_bad_records_become_dead_letters_and_the_stream_goes_on(deployment):
    deployment.start()
    bad = {b'{"text": ': "broken JSON", b'{"id": "1"}': "missing field `text`", None: "no value"}
    bad |= {b"\xff": "UTF-8", b"[" * 5000: "JSON", b'{"text": "%s"}' % (b"a" * 900_000): "100000"}
    long = {"id": "long", "text": "a gut " * 16_000, "lang": "de"}
    deployment.send(
        "raw", [*bad, long, {"id": "gone", "deleted": True}, {"id": "last", "text": ""}]
    )
    deployment.send("scored", [b"junk"])
    deployment.send("feedback", [{"id": "last", "label": "great"}])

    labels = deployment.labels(["long", "gone", "last"])
    assert (labels["long"]["label"], labels["last"]["reason"]) == ("positive", "no_text")
    assert labels["gone"] == {"id": "gone", "deleted": True}
    eventually(lambda: len(deployment.records("dead-letters")) == len(bad) + 2)
    letters = [json.loads(record.value) for record in deployment.records("dead-letters")]
    assert Counter(one["stage"] for one in letters) == {
        "normalizer": 6,
        "classifier": 1,
        "learner": 1,
    }
    raw = sorted(
        (one for one in letters if one["stage"] == "normalizer"), key=lambda one: one["offset"]
    )
    for letter, (original, cause) in zip(raw, bad.items(), strict=True):
        jsonschema.validate(letter, json_schema("dead-letter"))
        assert cause in letter["reason"]
        if not letter.get("truncated"):
            assert (letter["original"] and base64.b64decode(letter["original"])) == original


def test_the_learner_reads_recreated_topics_from_their_start(deployment):
    for batch, total in (posts(30, "old"), 30), (posts(90, "new"), 120):
        worker = deployment.start(
            "--stage", "normalizer", "--stage", "scorer", "--stage", "classifier"
        )
        deployment.send("raw", batch)
        deployment.send("feedback", [{"id": post_id, "label": "neutral"} for post_id in ids(batch)])
        deployment.labels(ids(batch))
        learner = deployment.start("--stage", "learner")
        deployment.quality(total)
        stop(worker)
        stop(learner)
        topics = deployment.topics()
        deployment.ask_admin(lambda admin, topics=topics: admin.delete_topics(topics))
        eventually(lambda: not deployment.topics())


FAIL_ONCE = """
from stimmung.streams import stages
classify, calls = stages.classify, iter(range(10**9))
stages.classify = lambda *arguments: 1 / 0 if next(calls) == 1 else classify(*arguments)
"""


def test_a_failing_stage_stops_the_worker_and_loses_nothing(deployment):
    failing = deployment.start(prelude=FAIL_ONCE)
    batch = posts(5000)
    deployment.send("raw", batch)
    assert failing.wait(60) != 0
    assert len(deployment.records("labels")) < len(batch)
    deployment.start()
    assert len(deployment.labels(ids(batch))) == len(batch)


def test_workers_with_different_stages_join_and_leave_mid_stream(deployment, stimmung, write_lines):
    deployment.start("--stage", "normalizer", "--stage", "scorer")
    batch = posts(30_000)
    assert (
        "30,000" in stimmung("ingest", write_lines("in.jsonl", batch), *deployment.options).stderr
    )
    leaving = deployment.start()
    eventually(lambda: deployment.records("labels"))
    stop(leaving)
    deployment.start("--stage", "classifier", "--stage", "learner")
    assert len(deployment.labels(ids(batch))) == len(batch)

    stimmung("feedback", write_lines("gold.csv", ["id,label", "p7,neutral"]), *deployment.options)
    assert deployment.quality(1)["languages"].keys() == {"de"}


def replayed(stimmung, tmp_path, *arguments):
    report = json.loads(stimmung("replay", *arguments, "--json", "-o", "out.jsonl").stdout)
    return report, read_lines(tmp_path / "out.jsonl")


def test_replay_learns_on_kafka_as_it_does_embedded(deployment, stimmung, write_lines, tmp_path):
    corpus = write_lines("in.jsonl", [post for post in read_lines(DEMO_FEED) if "label" in post])
    on_kafka = replayed(stimmung, tmp_path, corpus, "--learn", *deployment.options)
    assert on_kafka == replayed(stimmung, tmp_path, corpus, "--learn")
    assert on_kafka[1][-1]["model"]["version"] > 1

    assert deployment.redis.keys(f"{deployment.prefix}*") == []
    assert deployment.topics() == []


def test_replay_of_real_posts_agrees(kafka, stimmung, shared, tmp_path):
    corpus = shared / "corpora/sb10k/test.jsonl"
    assert replayed(stimmung, tmp_path, corpus, "--kafka", kafka) == replayed(
        stimmung, tmp_path, corpus
    )


def test_unreachable_servers_are_named(stimmung, write_lines):
    nobody = f"127.0.0.1:{services.free_port()}"
    ingest = stimmung("ingest", write_lines("in.txt", ["hi"]), "--kafka", nobody, status=2)
    assert f"cannot use Kafka at {nobody}" in ingest.stderr
    worker = stimmung("worker", "--kafka", nobody, "--redis", f"redis://:secret@{nobody}", status=2)
    assert "Redis" in worker.stderr
    assert "secret" not in worker.stderr
