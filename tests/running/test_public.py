"""Going public: Caddy with certificates from Pebble, and `hopcount doctor`."""

import json
import os
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager

import pytest
import urllib3

from tests.contract.checks import settle
from tests.install import CHROME, ROOT, eventually, free_port
from tests.proxy import nginx

_LOCAL = """{{
    admin off
    default_bind 127.0.0.1
    http_port {http}
    https_port {https}
    ocsp_stapling off
    cert_issuer acme {{
        dir {directory}
        trusted_roots {folder}/cert.pem
    }}
"""


@contextmanager
def running(folder, command, port, **environ):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    environ |= {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with (folder / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environ, stdout=log, stderr=log)
    try:
        eventually(lambda: listens(port))
        yield
    finally:
        process.kill()
        process.wait()


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextmanager
def pebble(folder):
    """Gives its directory, and the root of what it issues. It takes each challenge on trust."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    name = ["-subj", "/CN=pebble", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "cert.pem"]
    subprocess.run(["openssl", "req", "-x509", *key, *name], cwd=folder, check=True)
    port, control = free_port(), free_port()
    config = {
        "listenAddress": f"127.0.0.1:{port}",
        "managementListenAddress": f"127.0.0.1:{control}",
    }
    config |= {"certificate": "cert.pem", "privateKey": "key.pem"}
    (folder / "pebble.json").write_text(json.dumps({"pebble": config}))
    quick = {"PEBBLE_VA_ALWAYS_VALID": "1", "PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0"}
    with running(folder, ["pebble", "-config", "pebble.json"], port, **quick):
        eventually(lambda: listens(control))
        pool = urllib3.PoolManager(ca_certs=folder / "cert.pem")
        root = pool.request("GET", f"https://127.0.0.1:{control}/roots/0").data.decode()
        yield f"https://127.0.0.1:{port}/dir", root


@pytest.mark.servers
def test_caddy_gets_certificates_for_our_names_and_no_others(fresh, tmp_path):
    names = {"BASE_URL": "https://go.example.com", "DASHBOARD_URL": "https://links.example.com"}
    fresh.settings |= names
    code, port, folder = fresh.start(WORKERS=1).shorten()["code"], free_port(), tmp_path / "tls"
    folder.mkdir()
    with pebble(folder) as (directory, root):
        local = _LOCAL.format(http=free_port(), https=port, directory=directory, folder=folder)
        shipped = (ROOT / "deploy/single/Caddyfile").read_text()
        (folder / "Caddyfile").write_text(shipped.replace("\n{\n", f"\n{local}", 1))
        ours = {k: v for k, v in fresh.environ().items() if k.startswith("HOPCOUNT_")}
        adapted = subprocess.check_output(["caddy", "adapt"], cwd=folder, env=os.environ | ours)
        policies = json.loads(adapted)["apps"]["tls"]["automation"]["policies"]
        assert all([x["ca"] for x in each["issuers"]] == [directory] for each in policies)

        def get(host, path):
            trust = {
                "ssl_context": ssl.create_default_context(cadata=root),
                "server_hostname": host,
            }
            headers = {"Host": host, "User-Agent": CHROME, "X-Forwarded-For": "81.2.69.160"}
            with urllib3.HTTPSConnectionPool("127.0.0.1", port, timeout=60, **trust) as pool:
                try:
                    return pool.request("GET", path, headers=headers, retries=False)
                except urllib3.exceptions.SSLError:
                    return None

        with running(folder, ["caddy", "run"], port, **ours):
            assert get("go.example.com", f"/{code}").headers["Location"] == "https://example.com/"
            seen = get("go.example.com", "/.well-known/hopcount.json").json()
            assert seen == {"host": "go.example.com", "address": "127.0.0.1"}
            assert get("go.example.com", "/rest/health").json()["status"] == "pass"
            asked = f"/yourls-api.php?action=version&signature={fresh.key}"
            assert get("go.example.com", asked).status == 200
            assert get("go.example.com", "/sign-in").status == 404
            assert eventually(lambda: get("links.example.com", "/sign-in")).status == 200

            assert get("later.example.com", "/") is None
            fresh.api.ok(
                "POST", "/domains", {"name": "later.example.com", "root_url": "example.org"}
            )
            settle()
            assert get("later.example.com", "/").headers["Location"] == "https://example.org"
            assert get("stranger.example.com", "/") is None
            fresh.stop()
            assert get("go.example.com", asked).status == 502
    assert fresh.key not in (folder / "caddy.log").read_text()


def findings(install, **changes):
    done = install.run("doctor", "--json", check=False, **changes)
    found = json.loads(done.stdout)
    assert bool(done.returncode) != all(each["ok"] for each in found)
    return {each["subject"]: each["ok"] or each["text"] for each in found}


def test_the_doctor_on_an_install_that_is_not_public(fresh):
    found = findings(fresh)
    assert "HOPCOUNT_BASE_URL" in found["base URL"] and "hopcount serve" in found["stores"]
    assert found.keys() == {"base URL", "stores", "disk", "open files"}
    found = findings(fresh.start(WORKERS=1), BASE_URL=f"http://127.0.0.2:{free_port()}")
    assert "does not answer" in found["base URL"] and found["stores"] is True


@pytest.mark.servers
def test_the_doctor_on_a_proxy(fresh, tmp_path):
    fresh.start(WORKERS=1)
    host = "proxy_set_header Host $host;"
    address = "proxy_set_header X-Forwarded-For $remote_addr;"
    for given, advice in ((address, "Host"), (host, "X-Forwarded-For"), (host + address, None)):
        port = free_port()
        passed = f"proxy_pass {fresh.url}; proxy_bind 127.0.0.3; {given}"
        server = f"listen 127.0.0.1:{port}; listen 127.0.0.2:{port}; location / {{ {passed} }}"
        with nginx(tmp_path, f"events {{}} http {{ access_log off; server {{ {server} }} }}", port):
            found = findings(fresh, BASE_URL=f"http://127.0.0.2:{port}")
        assert "no TLS" in found["base URL"]
        assert advice in found["proxy"] if advice else found["proxy"] is True
