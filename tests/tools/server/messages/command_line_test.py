"""The commands that publish and subscribe."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import subprocess

from local_server import PROGRAM
from portal_client import PortalClient


def list_types(domain, path):
    return [subscription["type"] for subscription in domain.call("GET", path)["subscriptions"]]


def test_published_file_reaches_a_partner_and_a_command(domain, receiver, environment, run_command, tmp_path):
    run_command("partner", "add", "acme", receiver.url, "--subscribe", 'scan.* {"name":"A B"}')
    run_command("service", "put", "invoice", "--subscribe", "order.* region=eu note=a=b")
    (tmp_path / "scan.pdf").write_bytes(b"\x00\xff")
    publish = ["publish", "scan.done", "scan.pdf", "--attribute", "name=A B", "--key", "k"]
    assert run_command(*publish) == run_command(*publish)
    [(_, headers, body)] = receiver.wait_for_requests(1)
    assert (headers["Content-Type"], body) == ("application/pdf", b"\x00\xff")

    command = [PROGRAM, "work", "invoice", "--", "sh", "-c", 'echo "$WAYBILL_MESSAGE_TYPE $(cat)"']
    with subprocess.Popen(command, env=environment) as worker:
        try:
            options = ["--attribute", "region=eu", "--attribute", "note=a=b", "--wait", "--json"]
            output = run_command("publish", "order.paid", "-", *options, stdin="[7]")
        finally:
            worker.kill()
    assert json.loads(output)["output"].strip() == "order.paid [7]"
    assert "no subscription matches" in run_command("publish", "order.paid", "-", stdin="[7]")
    assert "JSON" in run_command("publish", "order.paid", "-", stdin="text", exit_code=1)
    assert "region=eu" in run_command("service", "put", "a", "--subscribe", "order.* eu", exit_code=2)


def test_other_changes_keep_subscriptions(domain, receiver, run_command):
    run_command(
        "partner", "add", "acme", receiver.url, "--subscribe", "order.* region=eu", "--subscribe", "news"
    )
    run_command("partner", "set", "acme", "--rate", "10/s")
    run_command("service", "put", "invoice", "--subscribe", "order.* region=eu", "--subscribe", "news")
    run_command("service", "put", "invoice", "--partitions", "1")
    for command in ("partner list", "partner show acme", "service list", "service show invoice"):
        assert "order.* region=eu, news" in run_command(*command.split())

    run_command("partner", "set", "acme", "--allow", "invoice.*")
    PortalClient(domain, "acme").select_types("invoice.*")
    run_command("partner", "set", "acme", "--allow", "invoice.paid")
    assert list_types(domain, "partners/acme") == ["order.*", "news", "invoice.paid"]
    run_command("partner", "set", "acme", "--unset", "subscriptions")
    run_command("service", "put", "invoice", "--unsubscribe")
    assert list_types(domain, "partners/acme") == list_types(domain, "services/invoice") == []


def test_apply_sets_subscriptions_and_keeps_those_that_a_partner_selected(domain, run_command, tmp_path):
    def apply_file(text):
        (tmp_path / "setup.toml").write_text(text)
        return [" ".join(line.split()) for line in run_command("apply", "setup.toml", "--prune").splitlines()]

    partner = f'[partners.acme]\nurl = "{domain.receiver.url}"\nallowed_types = ["order.*"]\n'
    service = '[services.invoice]\nsubscriptions = [{ type = "order.*", attributes = { region = "eu" } }]\n'
    domain.put_service("obsolete", "*")
    assert apply_file(partner) == ["create partners.acme"]
    PortalClient(domain, "acme").select_types("order.paid")

    assert apply_file(partner + service) == [
        "keep partners.acme",
        "create services.invoice",
        "delete services.obsolete",
    ]
    assert apply_file(f"{partner}concurrency = 2\n{service}") == [
        "update partners.acme: concurrency",
        "keep services.invoice",
    ]
    assert list_types(domain, "partners/acme") == ["order.paid"]
    assert list_types(domain, "services/invoice") == ["order.*"]
    assert apply_file(f"{partner}concurrency = 2\nsubscriptions = []\n") == [
        "update partners.acme: subscriptions"
    ]
