"""A local Kafka (KRaft, from its Maven artifacts) and Redis on loopback, without Docker.

`make services` runs this until interrupted; the tests start the same servers on free ports.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
POM = ROOT / "ops" / "kafka" / "pom.xml"
CLASS_PATH = ROOT / "build" / "kafka-class-path"
HOST = "127.0.0.1"
PACKAGES = {"java": "openjdk-17-jre-headless", "mvn": "maven", "redis-server": "redis-server"}
KAFKA_NEEDS, REDIS_NEEDS = ("java", "mvn"), ("redis-server",)
START_SECONDS = 120

BROKER = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{host}:{controller_port}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=kafka-data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
"""


class ServiceError(Exception):
    pass


def install_hint(programs: Sequence[str]) -> str | None:
    """What to install, or None where all the programs are there."""
    if not (missing := [program for program in programs if not shutil.which(program)]):
        return None
    packages = " ".join(PACKAGES[program] for program in missing)
    return f"needs {', '.join(missing)}; on Debian or Ubuntu: sudo apt install {packages}"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def kafka(folder: Path, port: int) -> Iterator[str]:
    """Yields the broker's address."""
    settings = BROKER.format(host=HOST, port=port, controller_port=free_port())
    (folder / "kafka.properties").write_text(settings)
    java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", class_path()]
    formatting = ["format", "--ignore-formatted", "-t", "stimmungLocalKafka000A", "-c"]
    run([*java, "kafka.tools.StorageTool", *formatting, "kafka.properties"], folder)
    with server([*java, "kafka.Kafka", "kafka.properties"], folder / "kafka.log", port):
        yield f"{HOST}:{port}"


@contextmanager
def redis(folder: Path, port: int) -> Iterator[str]:
    """Yields the server's URL."""
    command = ["redis-server", "--bind", HOST, "--port", str(port), "--appendonly", "yes"]
    with server(command, folder / "redis.log", port):
        yield f"redis://{HOST}:{port}"


def class_path() -> str:
    fresh = CLASS_PATH.exists() and CLASS_PATH.stat().st_mtime > POM.stat().st_mtime
    if not fresh or not all(Path(jar).exists() for jar in CLASS_PATH.read_text().split(os.pathsep)):
        print("Asking Maven for Apache Kafka…", file=sys.stderr)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
        run(["mvn", "-B", "-q", goal, f"-Dmdep.outputFile={CLASS_PATH}"], POM.parent)
        CLASS_PATH.touch()
    return CLASS_PATH.read_text()


def run(command: Sequence[str], folder: Path) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise ServiceError(f"{command[0]} failed:\n{(result.stdout + result.stderr)[-2000:]}")


@contextmanager
def server(command: Sequence[str], log: Path, port: int) -> Iterator[None]:
    if is_listening(port):
        raise ServiceError(f"port {port} is taken; choose another with KAFKA_PORT= or REDIS_PORT=")
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=log.parent, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise ServiceError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka-port", type=int, default=9092)
    parser.add_argument("--redis-port", type=int, default=6379)
    parser.add_argument("--folder", type=Path, default=ROOT / ".services")
    arguments = parser.parse_args()
    if hint := install_hint([*KAFKA_NEEDS, *REDIS_NEEDS]):
        raise ServiceError(hint)
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Redis and Kafka, with data and logs in {folder}", file=sys.stderr)
    with redis(folder, arguments.redis_port) as url, kafka(folder, arguments.kafka_port) as address:
        print(f"export STIMMUNG_KAFKA={address}\nexport STIMMUNG_REDIS={url}", flush=True)
        print("Ctrl-C stops both.", file=sys.stderr)
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    try:
        main()
    except ServiceError as error:
        sys.exit(f"services: {error}")
    except KeyboardInterrupt:
        pass
