"""Connections that say nothing cost no click, even where few files may be open."""

import resource
import socket
from contextlib import ExitStack

import psutil

from resilience.connections import allow_open_files
from tests.faults.load import Load
from tests.faults.rig import Rig
from tests.install import eventually


def is_closed(connection):
    established = b"\1"
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != established


def test_more_silent_connections_than_open_files(tmp_path):
    allow_open_files()
    with Rig(tmp_path, WORKERS=1) as rig, ExitStack() as stack:
        server = rig.spawn("serve")
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        rig.server = server
        rig.wait_ready(server)
        load, silent = Load(rig).send(1), []
        for setting in ("LISTEN", "API_LISTEN"):
            host, port = rig.settings[setting].split(":")
            for number in range(1100):
                silent.append(stack.enter_context(socket.create_connection((host, port))))
                if number % 2:
                    silent[-1].send(b"GET /half HTTP/1.1\r\nHo")
        assert len(load.send(248).answered) == 249
        for pid in rig.children().values():
            assert psutil.Process(pid).rlimit(resource.RLIMIT_NOFILE) == (1024, 1024)
            assert psutil.Process(pid).num_fds() < 700
        rig.check(load)
        assert rig.metric("hopcount_dropped_clicks_total") == 0
        eventually(lambda: all(map(is_closed, silent)), seconds=60)
        assert "Traceback" not in rig.log, rig.log
