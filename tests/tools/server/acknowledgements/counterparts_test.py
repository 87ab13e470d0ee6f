"""mock-edi is the partner, and pyx12 and pydifact check what waybill generates."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import io

import pytest
from edi_partner import (
    EdiPartner,
    make_997,
    make_edifact_order,
    make_order,
    make_order_set,
    make_x12,
    make_x12_group,
    make_x12_set,
)
from faulty_servers import Hooks, serve_ftp, serve_sftp
from installation import wait_until
from mockedi.testing import Mock
from pydifact.segmentcollection import Interchange
from pyx12.params import params
from pyx12.x12file import X12Reader
from pyx12.x12n_document import x12n_document


@pytest.fixture
def mock():
    with Mock.start() as mock:
        yield mock


def forward_mailbox(mock, partner):
    """Returns the inbound tasks."""
    return [partner.receive(row["payload"]) for row in mock.mailbox(leave=False)]


@pytest.mark.parametrize(
    ("sender", "behaviour", "content", "response_type", "status"),
    [
        ("ACME", "accept", make_order(71), "997", "ACCEPTED"),
        ("ACME", "reject-ack", make_order(72), "997", "REJECTED"),
        ("ACME", "accept", make_order(73).replace("SE*4*", "SE*9*"), "997", "REJECTED"),
        ("ACME", "accept", make_order(74).replace("IEA*1*", "IEA*2*"), "TA1", "REJECTED"),
        ("EURODIS", "accept", make_edifact_order("R75"), "CONTRL", "ACCEPTED"),
        ("EURODIS", "reject-ack", make_edifact_order("R76", 2), "CONTRL", "REJECTED"),
        (
            "EURODIS",
            "accept",
            make_edifact_order("R77", 2).replace("UNT+8+2", "UNT+9+2"),
            "CONTRL",
            "PARTIALLY_ACCEPTED",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_verdict_of_mock_edi_is_matched(domain, mock, sender, behaviour, content, response_type, status):
    mock.behaviour(sender, behaviour)
    partner = EdiPartner(domain, url=f"{mock.base}/edi", retry={"limit": 0})
    task = partner.deliver(content)
    forward_mailbox(mock, partner)
    [envelope] = partner.get_acknowledgement(task)["envelopes"]
    assert (partner.get_status(task), envelope["responses"][-1]["type"]) == (status, response_type)


@pytest.mark.parametrize(
    ("content", "content_type", "finding"),
    [
        (make_order(1), "application/edi-x12", "997/0001: accepted"),
        (make_edifact_order("R1"), "application/edifact", "CONTRL/1: accepted"),
    ],
    ids=["x12", "edifact"],
)
def test_mock_edi_accepts_the_generated_acknowledgements(domain, mock, content, content_type, finding):
    partner = EdiPartner(domain, url=f"{mock.base}/edi", generate=True)
    partner.deliver(content)
    inbound = forward_mailbox(mock, partner)
    # Its acknowledgement gets no answer. Its response, despatch advice and invoice each get one.
    assert [partner.get_status(task) for task in inbound] == ["MATCHED", "ANSWERED", "ANSWERED", "ANSWERED"]
    wait_until(lambda: len(domain.list_tasks("inbound=false&status=DONE")) == 4)
    assert mock.unacknowledged() == []
    for task in domain.list_tasks("inbound=false")[1:]:
        assert (task["document"]["content_type"], "acknowledgement" in task) == (content_type, False)
        assert task["retry"] == {"limit": 3, "wait_ms": 1000, "factor": 3}
        assert mock.findings(partner.read_content(task["id"])) == [finding]


def read_x12(text):
    """Validates `text` against pyx12's maps, and returns the acknowledging segments."""
    assert x12n_document(params(), io.StringIO(text), None, None)
    segments = [segment.format().rstrip("~") for segment in X12Reader(io.StringIO(text))]
    return [segment for segment in segments if segment.startswith(("AK", "TA1"))]


def test_pyx12_accepts_the_generated_997(domain):
    partner = EdiPartner(domain, generate=True)
    # pyx12's maps list only the transaction sets of health care.
    valid, faulty = make_x12_set(837, 1, "BHT*0019"), make_x12_set(837, 2, "BHT*0019")[:-1]
    groups = [make_x12_group("HC", 5, valid, faulty), make_x12_group("HC", 6, valid)]
    content = make_x12(*groups, number=9).replace("*0*T*", "*1*T*")
    truncated = make_x12(groups[1], number=10).rpartition("IEA")[0]
    first, second = partner.read_answers(partner.receive(content + make_997(1) + truncated))
    assert read_x12(first) == [
        "TA1*000000009*270108*1200*A*000",
        *("AK1*HC*5", "AK2*837*0001", "AK5*A", "AK2*837*0002", "AK5*R*2", "AK9*P*2*2*1"),
        *("AK1*HC*6", "AK2*837*0001", "AK5*A", "AK9*A*1*1*1"),
    ]
    assert read_x12(second) == ["TA1*000000010*270108*1200*R*023"]


@pytest.mark.filterwarnings("ignore::pydifact.exceptions.MissingImplementationWarning")
def test_pydifact_reads_the_generated_contrl(domain):
    partner = EdiPartner(domain, generate=True)
    content = make_edifact_order("A?+1", 2).replace("UNT+8+2", "UNT+9+2")
    [answer] = partner.read_answers(partner.receive(content))
    interchange = Interchange.from_str(answer)
    assert (interchange.sender, interchange.recipient) == (["MOCKEDI", "ZZ"], ["EURODIS", "14"])
    [message] = interchange.get_messages()
    assert message.type == "CONTRL"
    assert [(segment.tag, segment.elements) for segment in message.segments] == [
        ("UCI", ["A+1", ["EURODIS", "14"], ["MOCKEDI", "ZZ"], "7"]),
        ("UCM", ["1", ["ORDERS", "D", "96A", "UN"], "7"]),
        ("UCM", ["2", ["ORDERS", "D", "96A", "UN"], "4", "29", "UNT"]),
    ]
    assert interchange.serialize() == answer
    assert partner.get_acknowledgement(partner.receive(answer))["generated"] == []


@pytest.mark.parametrize("serve", [serve_sftp, serve_ftp])
def test_acknowledgements_are_exchanged_as_files(domain, tmp_path, serve):
    outbox = tmp_path / "outbox"
    outbox.mkdir()
    with serve(tmp_path, Hooks()) as settings:
        poll = {"directory": "/outbox", "interval_ms": 100, "stable_ms": 1000}
        partner = EdiPartner(domain, generate=True, poll=poll, **settings)
        task = partner.deliver(make_order(1))
        (tmp_path / "reply").write_text(make_997(1) + make_x12(make_x12_group("IN", 8, make_order_set())))
        (tmp_path / "reply").rename(outbox / "reply.edi")
        partner.wait_for_status(task, "ACCEPTED")
        [inbound] = partner.list_ids("ANSWERED")
        [answer] = partner.get_acknowledgement(inbound)["generated"]
        domain.server.wait_for_status(answer, "DONE")
        assert "~AK1*IN*8~" in (tmp_path / answer).read_text()
        domain.call("PUT", "partners/acme", {"url": domain.receiver.url, "auth": None})
