"""Redis with two replicas, under three Sentinels. Both kinds ask for a password."""

from abc import abstractmethod
from collections import Counter
from pathlib import Path

from testbed.group import Group, start_all
from testbed.server import Server
from testbed.site import HOST, NUMBERS, Site

SERVICE = "hopcount"


class Node(Server):
    @abstractmethod
    def first_settings(self) -> list[str]: ...

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        # Written once, since the server keeps in it who leads.
        if not (config := self.data / "redis.conf").exists():
            common = [f"bind {HOST}", f"port {self.port}", f"requirepass {self.site.password}"]
            config.write_text("\n".join([*common, *self.first_settings(), ""]))
        return ["redis-server", config]

    def ask(self, command: str) -> str:
        request = f"AUTH {self.site.password}\r\n{command}\r\n"
        return self.reply(request.encode()).decode()

    def answers(self) -> bool:
        return "+PONG" in self.ask("PING")


class RedisMember(Node):
    kind = "redis"

    def first_settings(self) -> list[str]:
        follow = [f"replicaof {HOST} {self.site.ports['redis-1']}"] if self.number != 1 else []
        return [f"masterauth {self.site.password}", "repl-diskless-sync-delay 0", *follow]


class Sentinel(Node):
    kind = "sentinel"

    def first_settings(self) -> list[str]:
        return [
            f"sentinel monitor {SERVICE} {HOST} {self.site.ports['redis-1']} 2",
            f"sentinel auth-pass {SERVICE} {self.site.password}",
            f"sentinel down-after-milliseconds {SERVICE} 3000",
            # After a split vote, the next election waits twice this long.
            f"sentinel failover-timeout {SERVICE} 5000",
        ]

    def prepare(self) -> list[str | Path]:
        return [*super().prepare(), "--sentinel"]


class Redises(Group[RedisMember]):
    member = RedisMember
    electors: list[Sentinel]

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.electors = [Sentinel(site, number) for number in NUMBERS]

    def start_members(self) -> None:
        super().start_members()
        if not self.electors[0].data.exists():
            # A Sentinel looks for replicas as it starts, and then only every ten seconds.
            self._wait(lambda: self._followed(self.members[0]), "did not replicate")
        start_all(self.electors)

    def _followed(self, leader: RedisMember) -> bool:
        return leader.ask("INFO replication").count("state=online") == len(self.members) - 1

    def leader(self) -> RedisMember | None:
        answers = [
            each.ask(f"SENTINEL get-master-addr-by-name {SERVICE}") for each in self.electors
        ]
        votes = Counter(m for m in self.members for said in answers if f"\n{m.port}\r" in said)
        chosen = (member for member, count in votes.items() if count > len(answers) / 2)
        return next((m for m in chosen if "role:master" in m.ask("INFO replication")), None)

    def whole(self) -> bool:
        known = f"slaves={len(self.members) - 1},sentinels={len(self.electors)}"
        views = [sentinel.ask("INFO sentinel") for sentinel in self.electors]
        leader = self.leader()
        return bool(leader and self._followed(leader) and all(known in view for view in views))

    def settings(self) -> dict[str, str]:
        password, sentinels = self.site.password, self.site.addresses("sentinel-{}")
        url = f"redis+sentinel://:{password}@{sentinels}/{SERVICE}/0?sentinel_password={password}"
        return {"HOPCOUNT_REDIS_URL": url}
