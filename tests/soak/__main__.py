"""Random kills, freezes and partitions of a replicated install and its edge, under load.

It needs root, for a network namespace and its packet filter, and nftables and iproute2.
"""

import argparse
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from tests.edge.edges import Edge
from tests.failover.rig import ReplicatedRig
from tests.faults.load import NETWORK
from tests.faults.rig import WAIT_SECONDS
from tests.install import eventually
from tests.servers import SCRIPT, Servers
from tests.soak import verdict
from tests.soak.clients import Clients
from tests.soak.mischief import STORES, Mischief
from tests.soak.network import Network, enter_namespace


def storm(origin, edge, clients, mischief, seconds):
    calm, stop = threading.Event(), threading.Event()
    api = [origin.api_as("admin") for _ in range(2)]
    with ThreadPoolExecutor(32) as pool:
        load = [pool.submit(clients.create, api[0], stop), pool.submit(clients.edit, api[1], stop)]
        for n, install in enumerate([origin, origin, origin, edge, edge], 1):
            name = f"visitor {n} of the {'edge' if install is edge else 'origin'}"
            load.append(pool.submit(clients.visit, install, name, stop))
        faults = [pool.submit(mischief.run, name, calm, seconds / 10) for name in mischief.subjects]
        try:
            wait(load + faults, seconds, FIRST_EXCEPTION)
        finally:
            calm.set()
            wait(faults)
            stop.set()
    for each in load + faults:
        each.result()


def soak(folder, seconds, seed):
    network = Network()
    with (
        Servers(folder / "servers", replicated=True) as servers,
        ReplicatedRig(folder / "origin", **servers.settings()) as origin,
    ):
        origin.group = 1
        with Edge(folder / "edge", origin.start(), origin.api_url, WORKERS=1) as edge:
            edge.group = 2
            edge.start()
            clients = Clients(origin, seed)
            for install in (origin, edge):
                for code in clients.cached:
                    install.leads(code, f"https://example.com/{code}/0")
                    eventually(lambda install=install, code=code: install.on_disk(code))
            mischief = Mischief(servers, network, origin, edge, seed)
            storm(origin, edge, clients, mischief, seconds)

            began = time.monotonic()
            for store in STORES:
                servers.start(store)
            verdict.check_links(origin, edge, clients)
            eventually(lambda: list((edge.data / "spool").glob("*.seg")), [], WAIT_SECONDS)
            origin.settle()
            eventually(origin.warnings, set(), WAIT_SECONDS)
            print(f"All was counted {time.monotonic() - began:.0f} s after the last fault")
            print(f"Faults: {dict(mischief.done)}, up to {mischief.most_at_once} at once")
            for (kind, outcome), times in sorted(clients.outcomes.items(), key=str):
                print(f"  {kind}: {outcome}: {times:,}")
            print(f"Counted, of visits with no answer: {verdict.check_clicks(origin, clients)}")
            assert not clients.wrongs, f"{len(clients.wrongs)} wrongs: {clients.wrongs[:20]}"
            for install in (origin, edge):
                for text in ("Traceback", origin.password, install.key, NETWORK):
                    assert text not in install.log, f"{install.folder}/log holds {text}"


def main():
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    subprocess.run([SCRIPT, "install", "--replicated"], check=True)
    enter_namespace()
    folder = Path(tempfile.mkdtemp(prefix="hopcount-soak-"))
    print(f"Seed {options.seed}. The logs stay in {folder} if a check fails.", flush=True)
    soak(folder, options.minutes * 60, options.seed)
    shutil.rmtree(folder)
    print("The history and the live counts equal the clients' tally, and no edit was undone.")


main()
