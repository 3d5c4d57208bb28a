"""ZooKeeper from the system's packages, which ClickHouse's replicated tables need."""

from pathlib import Path

from testbed.kafka import JVM
from testbed.server import Server
from testbed.site import HOST

JAR = Path("/usr/share/java/zookeeper.jar")


class ZooKeeper(Server):
    kind = "zookeeper"

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        settings = {
            "dataDir": self.data,
            "clientPort": self.port,
            "clientPortAddress": HOST,
            "admin.enableServer": "false",
            "forceSync": "no",
            "preAllocSize": 1024,
        }
        config = self.data / "zoo.cfg"
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        jars = f"{JAR}:{JAR.with_name('slf4j-simple.jar')}"
        main = "org.apache.zookeeper.server.ZooKeeperServerMain"
        return [*JVM, "-Dzookeeper.jmx.log4j.disable=true", "-cp", jars, main, config]

    def answers(self) -> bool:
        return self.reply(b"srvr").startswith(b"Zookeeper version")
