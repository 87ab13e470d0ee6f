"""Acknowledgements are matched to deliveries. tests/events/edi_test.cpp tests the formats themselves."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

from concurrent.futures import ThreadPoolExecutor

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
from installation import IS_KAFKA, find_files_with, wait_until


def list_alerts(domain):
    inputs = [task["input"] for task in domain.list_tasks("service=pager")]
    return [(each["type"].rpartition(".")[2], each["alerts"][0]["tasks"]) for each in inputs]


@pytest.fixture
def partner(domain):
    domain.put_service("pager", "waybill.acknowledgement.*")
    return EdiPartner(domain)


def test_each_verdict_sets_the_status_of_its_document(domain, partner):
    verdicts = {
        "ACCEPTED": "A*1*1*1",
        "ACCEPTED_WITH_ERRORS": "E*1*1*1",
        "PARTIALLY_ACCEPTED": "P*2*2*1",
        "REJECTED": "R*1*1*0*5",
    }
    tasks = {status: partner.deliver(make_order(number)) for number, status in enumerate(verdicts, 1)}
    assert partner.list_ids("AWAITING") == list(tasks.values())
    for number, (status, ak9) in enumerate(verdicts.items(), 1):
        inbound = partner.receive(make_997(number, ak9))
        assert domain.call("GET", f"documents/{tasks[status]}")["acknowledgement"] == {"status": status}
        [envelope] = partner.get_acknowledgement(tasks[status])["envelopes"]
        assert [(each["type"], each["task"]) for each in envelope["responses"]] == [("997", inbound)]
        assert partner.get_acknowledgement(inbound)["received"][0]["task"] == tasks[status]

    assert partner.list_ids("REJECTED,OVERDUE") == [tasks["REJECTED"]]
    groups = domain.call("GET", "stats?group_by=acknowledgement")["groups"]
    assert {each["key"]: each["status"]["DONE"] for each in groups} == dict.fromkeys(verdicts, 1) | {
        "MATCHED": 4
    }
    assert list_alerts(domain) == [("rejected", [tasks[each]]) for each in ["PARTIALLY_ACCEPTED", "REJECTED"]]
    events = domain.call("GET", f"tasks/{tasks['REJECTED']}/events")["events"][2:]
    assert [(each["type"], each["status"], each["acknowledgement"]) for each in events] == [
        ("Succeeded", "DONE", "AWAITING"),
        ("EnvelopeRead", "DONE", "AWAITING"),
        ("Acknowledged", "DONE", "REJECTED"),
    ]
    assert events[-1]["message"] == "AK9*R*1*1*0*5"


def test_999_and_ta1_are_matched(partner):
    rejected, accepted = (partner.deliver(make_order(number, number=number)) for number in (1, 2))
    partner.receive(make_x12(ta1="TA1*000000001*270108*1200*R*006"))
    partner.receive(make_x12(ta1="TA1*000000002*270108*1200*A*000"))
    assert [partner.get_status(task) for task in (rejected, accepted)] == ["REJECTED", "AWAITING"]
    segments = ["AK1*PO*2*005010", "AK2*850*0001", "IK5*A", "AK9*A*1*1*1"]
    partner.receive(make_x12(make_x12_group("FA", 1, make_x12_set(999, 1, *segments))))
    [envelope] = partner.get_acknowledgement(accepted)["envelopes"]
    assert (envelope["status"], [each["type"] for each in envelope["responses"]]) == (
        "ACCEPTED",
        ["TA1", "999"],
    )


def test_ta1_matches_the_unanswered_groups_of_its_interchange(partner):
    interchanges = [
        make_x12(*(make_x12_group("PO", group, make_order_set()) for group in groups), number=number)
        for number, groups in ((7, (1, 11, 21)), (8, (31, 41)))
    ]
    task = partner.deliver("".join(interchanges))
    partner.receive(make_997(1))
    for number, expected_statuses in ((8, ["AWAITING"] * 2 + ["REJECTED"] * 2), (7, ["REJECTED"] * 4)):
        partner.receive(make_x12(ta1=f"TA1*{number:09}*270108*1200*R*006"))
        envelopes = partner.get_acknowledgement(task)["envelopes"]
        assert [each["status"] for each in envelopes] == ["ACCEPTED", *expected_statuses]


def test_document_with_several_groups_needs_a_verdict_for_each(partner):
    orders, invoices = make_x12_group("PO", 1, make_order_set()), make_x12_group("IN", 1, make_order_set())
    task = partner.deliver(make_x12(orders, invoices) + "\r\n" + make_order(2))
    partner.receive(make_997(1) + make_997(2))
    assert partner.get_status(task) == "AWAITING"
    partner.receive(make_997(1, "R*1*1*0", functional_id="IN"))
    assert partner.get_status(task) == "PARTIALLY_ACCEPTED"


def test_verdict_matches_only_its_partner_and_is_kept_otherwise(domain, partner):
    task = partner.deliver(make_order(7))
    content = make_997(7)
    stray = EdiPartner(domain, "globex").receive(content)
    assert (partner.get_status(task), partner.list_ids("UNMATCHED")) == ("AWAITING", [stray])
    assert partner.read_content(stray) == content


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize(
    ("sender", "order", "rejection"),
    [
        ("ACME", make_order(7), make_997(7, "R*1*1*0")),
        ("ACME", make_order(7, number=7), make_x12(ta1="TA1*000000007*270108*1200*R*006")),
        (
            "EURODIS",
            make_edifact_order(7),
            "UNB+UNOC:3+MOCKEDI+EURODIS+270108:1200+1'UNH+1+CONTRL:D:3:UN'"
            "UCI+7+EURODIS+MOCKEDI+4'UNT+3+1'UNZ+1+1'",
        ),
    ],
    ids=["997", "ta1", "contrl"],
)
def test_verdict_matches_only_its_sender_id(partner, sender, order, rejection, is_early):
    other_task = partner.deliver(order.replace(sender, "EAST"))
    task = None if is_early else partner.deliver(order)
    partner.receive(rejection.replace(sender, sender.lower()))
    assert partner.get_status(other_task) == "AWAITING"
    partner.wait_for_status(task or partner.deliver(order), "REJECTED")


@pytest.mark.parametrize(
    ("set_codes", "ak9", "status"),
    [
        ("R", "A*1*1*0", "REJECTED"),
        ("R", "E*1*1*1", "REJECTED"),
        ("AR", "A*2*2*2", "PARTIALLY_ACCEPTED"),
    ],
)
def test_rejected_transaction_set_overrides_an_accepting_ak9(domain, partner, set_codes, ak9, status):
    task = partner.deliver(make_order(1))
    details = [f"AK2*850*{number:04}~AK5*{code}" for number, code in enumerate(set_codes, 1)]
    partner.receive(make_997(1, ak9, details="~".join(details).split("~")))
    assert (partner.get_status(task), list_alerts(domain)) == (status, [("rejected", [task])])


@pytest.mark.parametrize("line_break", ["\r\n", "\r", "\n"])
@pytest.mark.parametrize(
    ("order", "terminator"), [(make_order(1), "~"), (make_edifact_order(1), "'")], ids=["x12", "edifact"]
)
def test_answer_keeps_a_line_break_that_is_the_terminator(domain, order, terminator, line_break):
    partner = EdiPartner(domain, generate=True)
    [answer] = partner.read_answers(partner.receive(order.replace(terminator, line_break)))
    assert answer == "".join(segment + line_break for segment in answer.splitlines())
    assert len(answer.splitlines()) > 5


def test_early_verdicts_are_matched_once_the_delivery_is_done(domain, partner):
    domain.call("POST", "partners/acme/hold", {})
    task = partner.submit(make_order(1))
    content = make_997(1, "R*1*1*0")
    early = [partner.receive(content), partner.receive(content), partner.receive(make_997(2))]
    assert partner.list_ids("UNMATCHED") == early
    domain.call("POST", "partners/acme/release", {})
    partner.wait_for_status(task, "REJECTED")
    partner.wait_for_status(partner.deliver(make_order(2)), "ACCEPTED")
    assert (partner.list_ids("MATCHED"), list_alerts(domain)) == (early, [("rejected", [task])])


def test_repeated_verdict_changes_nothing_even_if_the_control_number_is_reused(domain, partner):
    first, second = partner.deliver(make_order(1)), partner.deliver(make_order(1))
    content = make_997(1, "R*1*1*0")
    repeats = [partner.receive(content), partner.receive(content)]
    assert [partner.get_status(task) for task in (first, second)] == ["REJECTED", "AWAITING"]
    assert (partner.list_ids("MATCHED"), list_alerts(domain)) == (repeats, [("rejected", [first])])
    partner.receive(make_997(1))
    assert [partner.get_status(task) for task in (first, second)] == ["REJECTED", "ACCEPTED"]


def test_early_verdict_for_a_reused_control_number_reaches_the_new_delivery(domain, partner):
    partner.deliver(make_order(1))
    partner.receive(make_997(1))
    domain.call("POST", "partners/acme/hold", {})
    task = partner.submit(make_order(1))
    partner.receive(make_997(1))
    domain.call("POST", "partners/acme/release", {})
    partner.wait_for_status(task, "ACCEPTED")


def test_silent_partner_is_overdue_until_a_late_verdict(domain, partner):
    silent = EdiPartner(domain, "silent", timeout_ms=1)
    task = silent.deliver(make_order(1))
    silent.wait_for_status(task, "OVERDUE")
    assert (silent.list_ids("OVERDUE"), list_alerts(domain)) == ([task], [("overdue", [task])])
    silent.receive(make_997(1))
    assert (silent.get_status(task), silent.list_ids("OVERDUE")) == ("ACCEPTED", [])


def test_acknowledgements_and_other_content_are_not_awaited(domain, partner):
    contents = [make_997(1), make_x12(ta1="TA1*000000001*270108*1200*A*000"), "ISAAC,NEWTON", "{}", ""]
    tasks = [partner.deliver(content) for content in contents]
    tasks.append(EdiPartner(domain, "untracked", timeout_ms=None, generate=True).deliver(make_order(1)))
    assert [partner.get_status(task) for task in tasks] == [None] * len(tasks)
    assert domain.call("GET", f"documents/{tasks[0]}")["acknowledgement"] is None


def test_malformed_envelope_gets_an_error_that_names_the_segment(partner):
    with pytest.raises(RuntimeError, match=r"malformed_envelope.*segment 1 \(ISA\)"):
        partner.submit("ISA*00*short~GS*PO*A*B*20270108*1200*1*X*004010~")
    error = 'segment 6 (SE): its count of segments is "9", but the transaction set has 4'
    content = make_order(1).replace("SE*4*", "SE*9*")
    assert partner.get_acknowledgement(partner.deliver(content))["error"] == error
    assert partner.post("inbound", content)["acknowledgement"] == {"status": "MALFORMED", "error": error}


def test_large_documents_are_read_to_their_end(partner):
    padding = make_x12_group("PO", 1, make_order_set(line_count=40_000))
    task = partner.deliver(make_x12(padding, make_x12_group("PO", 2, make_order_set())))
    inbound = partner.receive(make_x12(padding) + make_997(1) + make_997(2))
    partner.wait_for_status(task, "ACCEPTED")
    partner.wait_for_status(inbound, "MATCHED")


def make_long_997(group_numbers):
    """The server matches 250 verdicts in a slice. This has 600 unmatched ones, and then `group_numbers`."""
    numbers = [*range(10_000, 10_600), *group_numbers]
    sets = (make_x12_set(997, number, f"AK1*PO*{number}", "AK9*A*1*1*1") for number in numbers)
    return make_x12(make_x12_group("FA", 1, *sets))


def test_response_waits_for_a_match_that_takes_several_slices(partner):
    tasks = {number: partner.deliver(make_order(number)) for number in range(1, 7)}

    def receive_verdict(number):
        response = partner.post("inbound", make_long_997([number]) if number % 2 else make_997(number))
        assert response["acknowledgement"]["status"] == ("UNMATCHED" if number % 2 else "MATCHED")
        assert partner.get_status(tasks[number]) == "ACCEPTED"

    with ThreadPoolExecutor(len(tasks)) as threads:
        list(threads.map(receive_verdict, tasks))


def test_delivery_that_ends_during_a_match_takes_its_verdict(partner):
    with ThreadPoolExecutor(1) as threads:
        inbound = threads.submit(partner.receive, make_long_997(range(20_000, 24_000)))
        tasks = [partner.submit(make_order(number)) for number in range(10_000, 10_010)]
    for task in tasks:
        partner.wait_for_status(task, "ACCEPTED")
        [envelope] = partner.get_acknowledgement(task)["envelopes"]
        assert [each["task"] for each in envelope["responses"]] == [inbound.result()]


def test_restart_awaits_a_new_verdict(domain, partner):
    task = partner.deliver(make_order(1))
    partner.receive(make_997(1, "R*1*1*0"))
    domain.call("POST", f"tasks/{task}/restart", {"force": True})
    partner.wait_for_status(task, "AWAITING")
    partner.receive(make_997(1))
    assert partner.get_status(task) == "ACCEPTED"


def test_cleanup_keeps_an_awaiting_delivery_and_erasure_ends_its_tracking(domain, server, partner):
    awaiting, rejected = partner.deliver(make_order(1)), partner.deliver(make_order(918273645))
    partner.receive(make_997(918273645, "R*1*1*0"))
    erasure = {"filter": {"acknowledgement": "REJECTED,MATCHED"}}
    assert domain.call("POST", "tasks/erase", erasure)["erased"] == 2
    assert partner.get_acknowledgement(rejected) == {"status": "REJECTED"}
    wait_until(lambda: not find_files_with(server.directory / "waybill-data", "918273645"))
    server.clean_up(domain.name)
    assert [task["id"] for task in domain.list_tasks("partner=acme")] == [awaiting]
    domain.call("POST", "tasks/erase", {"filter": {"id": awaiting}})
    assert (partner.get_status(awaiting), partner.list_ids("AWAITING")) == (None, [])
    assert partner.get_status(partner.receive(make_997(1))) == "UNMATCHED"


def test_tracking_continues_after_a_crash_and_a_rebuild_of_the_views(domain, server, partner):
    slow = EdiPartner(domain, "slow", timeout_ms=3000, generate=True)
    awaiting, early = partner.deliver(make_order(1)), partner.receive(make_997(2))
    answers = slow.read_answers(slow.receive(make_order(1)))
    overdue = slow.deliver(make_order(1))
    server.kill()
    for file in (server.directory / "waybill-data").glob("views.*"):
        file.unlink()
    server.start()

    slow.wait_for_status(overdue, "OVERDUE")
    partner.receive(make_997(1))
    partner.wait_for_status(partner.deliver(make_order(2)), "ACCEPTED")
    assert [partner.get_status(task) for task in (awaiting, early)] == ["ACCEPTED", "MATCHED"]
    assert list_alerts(domain) == [("overdue", [overdue])]
    answers += slow.read_answers(slow.receive(make_order(2)))
    assert [answer.split("*")[13] for answer in answers] == ["900000001", "900000002"]
    server.verify()


@pytest.mark.skipif(not IS_KAFKA, reason="a cluster needs Kafka")
def test_any_node_takes_a_verdict(server, partner):
    task = partner.deliver(make_order(1))
    with server.make_second_node() as second_node:
        wait_until(lambda: len(server.call("GET", "nodes")["nodes"]) == 2)
        assert partner.post("inbound", make_997(1), second_node)["acknowledgement"]["status"] == "MATCHED"
    assert partner.get_status(task) == "ACCEPTED"
