"""Seeded faults. Each subject has its own thread and dice, so that several overlap."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import psutil

from tests.soak.network import Host

STORES = ("postgres", "redis", "kafka")
_SERVERS = (*STORES, "etcd", "sentinel", "clickhouse")
_SECONDS = (1, 4, 10, 25, 40)  # The longest outlast Patroni's lease.
_QUIET_SHARE = 3  # A subject is left alone for this many times as long as it is broken.


class Mischief:
    def __init__(self, servers, network, origin, edge, seed):
        self._servers, self._network, self._seed = servers, network, seed
        self._installs = {"origin": origin, "edge": edge}
        self._hosts = {
            name: Host(member["ports"][0], member["ports"])
            for name, member in servers.members().items()
        }
        api_port = int(origin.api_url.rpartition(":")[2])
        self._hosts |= {"origin": Host(origin.group, [api_port]), "edge": Host(edge.group, [])}
        self._active = []
        self.done, self.most_at_once = Counter(), 0
        self.subjects = {
            **{name: partial(self._break_store, name) for name in _SERVERS},
            **{name: partial(self._break_install, name) for name in self._installs},
            "network": self._cut_off_hopcount,
        }

    def run(self, subject, stop, longest):
        dice = random.Random(f"{self._seed} {subject}")
        lengths = [min(seconds, longest) for seconds in _SECONDS]
        while not stop.wait(dice.uniform(0, 2 * _QUIET_SHARE) * sum(lengths) / len(lengths)):
            seconds = dice.choice(lengths)
            with ExitStack() as mending:
                kind, whom = self.subjects[subject](dice, mending)
                self._active.append(subject)
                self.done[kind] += 1
                self.most_at_once = max(self.most_at_once, len(self._active))
                self._say(f"{kind} {whom} for {seconds} s")
                stop.wait(seconds)
                self._active.remove(subject)
            self._say(f"  {subject} is mended")

    def _say(self, text):
        print(f"{time.strftime('%T')} {text}", flush=True)

    def _members(self, kind):
        return [name for name in self._hosts if name.partition("-")[0] == kind]

    def _choose(self, kind, dice):
        """Mostly the leader, and now and then all members."""
        members, roll = self._members(kind), dice.random()
        some = dice.choice(members)
        if roll < 0.15:
            return members
        return [self._servers.leader(kind) if kind in STORES and roll < 0.7 else some]

    def _partition(self, mending, one_side, other_side):
        sides = ([self._hosts[name] for name in side] for side in (one_side, other_side))
        mending.enter_context(self._network.partition(*sides))

    def _break_store(self, kind, dice, mending):
        how, chosen = dice.choice(["kill", "freeze", "isolate", "split"]), self._choose(kind, dice)
        if how in ("isolate", "split"):
            # In a split, Hopcount still reaches a leader that its peers are about to replace.
            spared = {*chosen, *(["origin"] if how == "split" and kind != "clickhouse" else [])}
            self._partition(mending, chosen, self._hosts.keys() - spared)
            return "partition", f"({how}) {' '.join(chosen)}"
        for member in chosen:
            getattr(self._servers, how)(member)
        mending.callback(self._mend, chosen)
        return how, " ".join(chosen)

    def _mend(self, members):
        for member in members:
            self._servers.thaw(member)
        with ThreadPoolExecutor() as pool:  # Together, as each may wait for a majority.
            list(pool.map(self._servers.start, members))

    def _cut_off_hopcount(self, dice, mending):
        store = dice.choice([*STORES, "clickhouse", "sentinel", "edge"])
        chosen = self._members(store) if dice.random() < 0.5 else self._choose(store, dice)
        self._partition(mending, ["origin"], chosen)
        return "partition", f"origin from {' '.join(chosen)}"

    def _break_install(self, name, dice, mending):
        install, roll = self._installs[name], dice.random()
        how, pick = dice.choice(["kill", "freeze"]), dice.random()
        children = sorted(install.children().items())
        if roll < 0.15:
            mending.callback(install.spawn("restart").wait)
            return "restart", name
        if roll < 0.3 or not children:
            install.stop(signal.SIGKILL)
            mending.callback(install.start)
            return "kill", f"all of {name}"
        role, pid = children[int(pick * len(children))]
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            process.kill() if how == "kill" else mending.enter_context(_frozen(process))
        return how, f"{role} of {name}"


@contextmanager
def _frozen(process):
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):  # A worker is replaced meanwhile.
            process.resume()
