"""The command line, the Python client and AS2."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import pytest
import waybill
from as2_peers import Identity, make_as2_settings
from edi_partner import HOUR_MS, EdiPartner, make_997, make_edifact_order, make_order
from installation import wait_until
from message_fixtures import Domain


def test_commands_and_apply_keep_the_other_settings(domain, run_command, tmp_path):
    def get_settings():
        return tuple(domain.call("GET", "partners/acme")["acknowledgement"].values())

    run_command("partner", "add", "acme", domain.receiver.url, "--acknowledgement-timeout", "1h")
    run_command("partner", "set", "acme", "--acknowledge", "--first-control-number", "500")
    run_command("partner", "set", "acme", "--ordered")
    assert get_settings() == (HOUR_MS, True, 500)
    (tmp_path / "order.edi").write_text(make_edifact_order("R1"))
    run_command("receive", "acme", "order.edi")
    assert domain.receiver.wait_for_requests(1)[0][2].endswith(b"'UNZ+1+500'")
    assert "acknowledgement ANSWERED" in run_command("tasks", "--acknowledgement", "answered")

    declaration = f'[partners.acme]\nurl = "{domain.receiver.url}"\nacknowledgement.timeout_ms = 5\n'
    (tmp_path / "partners.toml").write_text(declaration)
    run_command("apply", "partners.toml")
    assert get_settings() == (5, False, 900_000_001)
    run_command("partner", "set", "acme", "--unset", "acknowledgement")
    assert domain.call("GET", "partners/acme")["acknowledgement"] is None


def test_show_prints_each_envelope_and_acknowledgement_on_a_line(domain, run_command):
    partner = EdiPartner(domain)
    delivery = partner.deliver(make_order(41, number=7))
    inbound = partner.receive(make_997(41, "R*1*1*0"))
    partner.wait_for_status(delivery, "REJECTED")
    shown = " ".join(run_command("show", delivery).split())
    assert (
        "acknowledgement.envelopes group 41 (PO) of interchange 000000007: REJECTED 997 REJECTED at" in shown
    )
    assert f"task {inbound}: AK9*R*1*1*0" in shown
    assert f"997 REJECTED for 41 (PO), task {delivery}: AK9*R*1*1*0" in run_command("show", inbound)


@pytest.mark.parametrize(
    ("name", "content", "expected_type"),
    [
        ("a.edi", "ISA*00", "application/edi-x12"),
        ("a.EDI", "\ufeff\r\nUNA:+.? '", "application/edifact"),
        ("a.edi", "STX=ANA:1", "application/edi-consent"),
        ("a.x12", "ISA*00", "application/edi-x12"),
        ("a.edifact", "UNB+UNOC", "application/edifact"),
    ],
)
def test_deliver_sends_the_content_type_of_an_edi_file(
    domain, run_command, tmp_path, name, content, expected_type
):
    domain.put_partner("acme")
    (tmp_path / name).write_bytes(content.encode())
    run_command("deliver", "acme", name)
    [(_, headers, body)] = domain.receiver.wait_for_requests(1)
    assert (headers["Content-Type"], body) == (expected_type, content.encode())


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"timeout_ms": 0}, "acknowledgement.timeout_ms must"),
        ({"first_control_number": 900_000_002}, "acknowledgement.first_control_number must"),
        ({"generate": True}, "acknowledgement.generate needs the partner's url"),
    ],
)
def test_invalid_settings_are_rejected(domain, settings, error):
    with pytest.raises(RuntimeError, match=error):
        domain.call("PUT", "partners/acme", {"acknowledgement": settings})


def test_python_client_filters_by_acknowledgement(domain, server):
    partner = EdiPartner(domain)
    rejected, _ = partner.deliver(make_order(1)), partner.deliver(make_order(2))
    with waybill.Client(server.url, server.token, domain=domain.name) as client:
        client.receive_document("acme", make_997(1, "R*1*1*0"))
        [task] = client.tasks(acknowledgement=["REJECTED", "OVERDUE"])
    assert (task["id"], task["acknowledgement"]["status"]) == (rejected, "REJECTED")


@pytest.mark.parametrize("mdn", ["sync", "async"])
def test_two_gateways_acknowledge_each_other_by_as2(domain, server, receiver, mdn):
    def connect(local, remote, identities):
        local_url, remote_url = (f"{server.url}/as2?domain={each.name}" for each in (local, remote))
        as2 = make_as2_settings(*identities) | {"mdn": mdn, "mdn_url": local_url if mdn == "async" else None}
        return EdiPartner(local, generate=True, url=remote_url, as2=as2)

    other_domain, identities = Domain(server, receiver), [Identity("buyer"), Identity("seller")]
    seller, buyer = connect(domain, other_domain, identities), connect(other_domain, domain, identities[::-1])
    seller.wait_for_status(seller.submit(make_order(1)), "ACCEPTED")
    wait_until(lambda: len(other_domain.list_tasks("partner=acme&status=DONE")) == 2)
    statuses = [
        [each.get_status(task["id"]) for task in each.domain.list_tasks("partner=acme")]
        for each in (seller, buyer)
    ]
    assert statuses == [["ACCEPTED", "MATCHED"], ["ANSWERED", None]]
