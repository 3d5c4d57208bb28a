"""Apache Kafka in KRaft mode, as one node or three, from the jars on Maven Central."""

import json
import os
import struct
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from testbed.group import Group
from testbed.server import Server
from testbed.site import NUMBERS, USER, run

VERSION = "4.1.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hopcount"
JARS = CACHE / f"kafka-{VERSION}"
MECHANISM = "SCRAM-SHA-256"
JVM = (
    *("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    *("-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.showDateTime=true"),
)
JAVA = (*JVM, "-cp", f"{JARS}/*")
# Length, then ApiVersions (key 18) version 0, with a correlation id and an empty client id.
API_VERSIONS = struct.pack(">ihhih", 10, 18, 0, 1, 0)


def fetch_jars() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        jars = Path(scratch, "jars")
        run(
            *("mvn", "--batch-mode", "--quiet", "--file", Path(__file__).with_name("pom.xml")),
            "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
            *(f"-Dkafka.version={VERSION}", f"-DoutputDirectory={jars}"),
            f"-DmarkersDirectory={scratch}",
            timeout=900,
        )
        # Another run may have finished first.
        with suppress(OSError):
            jars.rename(JARS)


class Kafka(Server):
    kind = "kafka"

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        config = self.data / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._settings().items()))
        if not (self.data / "logs/meta.properties").exists():
            run(
                *(*JAVA, "kafka.tools.StorageTool", "format", "--config", config),
                *("--cluster-id", sha256(self.site.password.encode()).hexdigest()[:22]),
                *("--add-scram", f"{MECHANISM}=[name={USER},password={self.site.password}]"),
                cwd=self.data,
            )
        return [*JAVA, "kafka.Kafka", config]

    def answers(self) -> bool:
        return bool(self.reply(API_VERSIONS))

    def url(self) -> str:
        return f"kafka://{self.site.address('kafka')}"

    def tls_url(self) -> str:
        login = self.site.login("kafka-tls")
        return f"kafkas://{login}?mechanism={MECHANISM}&ca={quote(str(self.site.ca))}"

    def _settings(self) -> dict[str, object]:
        address, name = self.site.address, self.name
        clients = f"PLAINTEXT://{address(name)},SASL_SSL://{address(f'{name}-tls')}"
        if not self.number:
            clients += f",SSL://{address('kafka-certificate')}"
        nodes = {n: f"kafka-{n}" for n in NUMBERS} if self.number else {1: name}
        voters = (f"{n}@{address(f'{node}-controller')}" for n, node in nodes.items())
        return {
            "process.roles": "broker,controller",
            "node.id": self.number or 1,
            "log.dirs": "logs",
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{clients},CONTROLLER://{address(f'{name}-controller')}",
            "advertised.listeners": clients,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT"
            ),
            "sasl.enabled.mechanisms": MECHANISM,
            f"listener.name.sasl_ssl.{MECHANISM.lower()}.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": f"../{self.site.identity.name}",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": f"../{self.site.ca.name}",
            "listener.name.ssl.ssl.client.auth": "required",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": len(nodes),
            "min.insync.replicas": max(1, len(nodes) - 1),
            # A node that is back soon leads partitions again, so that the next kill matters.
            "leader.imbalance.check.interval.seconds": 5,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # After kill -9 the broker cannot register until its old session has run out.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
        }

    def vote(self) -> tuple[int, int]:
        """The last election that this node knows of, and the number of its winner."""
        with suppress(OSError, ValueError):
            state = json.loads((self.data / "logs/__cluster_metadata-0/quorum-state").read_text())
            return state["leaderEpoch"], state["leaderId"]
        return 0, 0


class Brokers(Group[Kafka]):
    """Each leads some partitions. The one that also controls the cluster counts as the leader."""

    member = Kafka

    def leader(self) -> Kafka | None:
        _, number = max(member.vote() for member in self.members)
        return next((m for m in self.members if m.number == number and m.answers()), None)

    def settings(self) -> dict[str, str]:
        return {"HOPCOUNT_KAFKA_URL": f"kafka://{self.site.addresses('kafka-{}')}"}
