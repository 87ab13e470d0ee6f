"""SIGHUP, and the run-time limits of commands."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import http.client
import signal
import ssl
import subprocess

import pytest
from installation import wait_until
from service_fixtures import Domain, make_server, raises_error

BLOCKING_SERVICE = """
[services.block]
command = ["sh", "-c", "until [ -e finish ]; do sleep 0.05; done; echo old"]
concurrency = 1
"""


def reload_server(server, text):
    """Returns the line that the server logs."""

    def list_lines():
        return [
            line for line in (server.directory / "server.log").read_text().splitlines() if "SIGHUP" in line
        ]

    line_count = len(list_lines())
    (server.directory / "waybill.toml").write_text(server.base_config + text)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: len(list_lines()) > line_count)
    return list_lines()[-1]


def read_output(domain, task):
    domain.wait_for_status(task, "DONE")
    return domain.get_task(task)["output"]


def count_running(domain):
    return domain.call("GET", "services/block")["counts"]["RUNNING"]


@pytest.fixture
def default_domain():
    with make_server(BLOCKING_SERVICE) as server:
        yield Domain(server, "default")


def test_sighup_changes_adds_and_removes_commands_and_keeps_them_after_an_error(default_domain):
    domain, server = default_domain, default_domain.server
    running, waiting, added = domain.submit("block"), domain.submit("block"), domain.submit("added", input=7)
    domain.wait_for_status(running, "RUNNING")
    changed = '[services.block]\ncommand = ["echo", "new"]\n[services.added]\ncommand = ["cat"]\n'
    assert "reloaded" in reload_server(server, changed)
    assert (read_output(domain, waiting), read_output(domain, added)) == ("new\n", 7)
    (server.directory / "finish").touch()
    assert read_output(domain, running) == "old\n"

    for text, cause in [
        ("[services.block", "waybill.toml"),
        ('[services.block]\ncommand = ["cat"]\nconcurency = 1', "concurency"),
        ('[services.block]\ncommand = ["./missing"]', "not an executable file"),
        ('[tls]\ncertificate = "a.pem"\nkey = "a.key"', "only by a restart"),
    ]:
        line = reload_server(server, text)
        assert "keeping the previous configuration" in line
        assert cause in line
    assert read_output(domain, domain.submit("block")) == "new\n"

    team = Domain(server)
    with raises_error("forbidden"):
        team.submit("added")
    reload_server(server, f'[services.added]\ncommand = ["cat"]\ndomains = ["{team.name}"]')
    assert read_output(team, team.submit("added", input=8)) == 8
    with raises_error("forbidden"):
        domain.submit("added")
    orphan = domain.submit("block")
    assert [attempt["task"] for attempt in domain.claim("block")] == [orphan]
    reload_server(server, changed)
    assert read_output(domain, domain.submit("block")) == "new\n"


def test_sighup_names_the_changed_settings_that_need_a_restart(default_domain):
    server = default_domain.server
    for _ in range(2):
        line = reload_server(server, "[limits]\nconnections = 500\n")
        assert '"level":"warning"' in line
        assert 'these changed settings need a restart: limits"' in line
    assert '"level":"info"' in reload_server(server, BLOCKING_SERVICE)


def test_command_follows_the_hold_and_only_the_administrator_raises_its_limit(default_domain):
    domain, admin = default_domain, default_domain.as_role("admin")
    domain.call("POST", "services/block/hold")
    tasks = domain.submit_with_keys("----", "block")
    assert domain.call("GET", "services/block")["counts"]["HELD"] == 4
    domain.call("POST", "services/block/release")
    wait_until(lambda: count_running(domain) == 1)
    assert domain.get_wait_type(tasks[-1]) == "concurrency"
    with raises_error("only the administrator token"):
        admin.call("PUT", "services/block", {"concurrency": 3})
    with raises_error("concurrency exceeds the limit of 1 that"):
        admin.call("PATCH", "services/block", {"concurrency": 2})
    domain.call("PUT", "services/block", {"concurrency": 3})
    wait_until(lambda: count_running(domain) == 3)
    assert admin.call("PATCH", "services/block", {"retry": "fa"})["has_command"]
    assert domain.get_wait_type(tasks[-1]) == "concurrency"
    (domain.server.directory / "finish").touch()
    assert read_output(domain, tasks[-1]) == "old\n"


def test_sighup_replaces_the_certificate_and_keeps_open_connections():
    def make_certificate(name):
        arguments = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        arguments += " -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(["openssl", *arguments.split()], cwd=server.directory, check=True, capture_output=True)

    def connect(name):
        context = ssl.create_default_context(cafile=server.directory / f"{name}.pem")
        return http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=60)

    def get_health(connection):
        connection.request("GET", "/healthz")
        response = connection.getresponse()
        response.read()
        return response.status

    template = '[tls]\ncertificate = "{}.pem"\nkey = "{}.key"\n'
    server = make_server(template.format("old", "old"))
    make_certificate("old")
    make_certificate("new")
    with server:
        open_connection = connect("old")
        assert get_health(open_connection) == 200
        assert "is not the certificate's key" in reload_server(server, template.format("new", "old"))
        assert get_health(connect("old")) == 200
        assert "reloaded" in reload_server(server, template.format("new", "new"))
        assert (get_health(connect("new")), get_health(open_connection)) == (200, 200)
        with pytest.raises(ssl.SSLCertVerificationError):
            get_health(connect("old"))
