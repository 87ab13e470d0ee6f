"""Holds, limits, defaults and fairness keys of services."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from installation import IS_KAFKA, wait_until
from service_fixtures import HOUR_MS, Domain, join_inputs, make_server, raises_error


def get_counts(domain, service="report"):
    counts = domain.call("GET", f"services/{service}")["counts"]
    return {status: count for status, count in counts.items() if count}


def test_hold_marks_every_waiting_job_and_lets_running_ones_finish(domain):
    running = domain.submit(mediation_key="k")
    attempts = domain.claim()
    ready, delayed, blocked = (
        domain.submit(),
        domain.submit(delay_ms=HOUR_MS),
        domain.submit(mediation_key="k"),
    )
    other, other_domain = domain.submit("other"), Domain(domain.server)
    other_domain.submit()

    held = domain.as_role("operator").call("POST", "services/report/hold", {"reason": "upgrade"})
    assert (held["held"], held["hold_reason"], held["counts"]["HELD"]) == (True, "upgrade", 3)
    later = domain.call("POST", "tasks", {"service": "report"})
    assert (later["status"], later["wait_reason"]["message"]) == ("HELD", "service report is held: upgrade")
    assert domain.get_task(delayed)["wait_reason"] == later["wait_reason"]
    domain.report(attempts, "fail")
    assert domain.get_task(running)["status"] == "HELD"
    assert domain.claim() == []
    assert [attempt["task"] for attempt in domain.claim("other")] == [other]
    assert len(other_domain.claim()) == 1
    assert domain.call("PUT", "services/report", {"concurrency": 1})["held"]
    with raises_error("in_use"):
        domain.delete("services/report")

    with ThreadPoolExecutor() as pool:
        claim = pool.submit(domain.claim, worker="waiting", wait_ms=60_000)
        wait_until(lambda: "waiting" in domain.call("GET", "services/report")["workers"])
        assert domain.call("POST", "services/report/release")["counts"]["HELD"] == 0
        assert [attempt["task"] for attempt in claim.result()] in ([running], [ready])
    assert [domain.get_wait_type(task) for task in (delayed, blocked)] == ["not_before", "mediation_key"]
    trail = domain.call("GET", "audit?subject=service")["changes"]
    assert [change["verb"] for change in trail] == ["release", "put", "hold", "put"]
    assert (trail[2]["by"], trail[2]["after"]["hold_reason"]) == (f"operator-{domain.name}", "upgrade")


def test_hold_ends_at_its_time(domain):
    until = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    task = domain.submit()
    domain.call("POST", "services/report/hold", {"until": until})
    assert [attempt["task"] for attempt in domain.claim(wait_ms=60_000)] == [task]
    assert datetime.now(UTC) + timedelta(milliseconds=1) >= datetime.fromisoformat(until)
    assert not domain.call("GET", "services/report")["held"]


def test_hold_stops_an_agent_and_keeps_a_workflow_suspended(domain):
    workflow = domain.submit()
    domain.report(domain.claim(workflows=["report"]), "suspend", cursor=0, signals=["go"])
    domain.call("POST", "services/report/hold")
    agent = domain.submit(steps=[{"service": "step"}])
    assert [domain.get_task(task)["status"] for task in (workflow, agent)] == ["HELD", "HELD"]
    assert domain.claim("step") == []
    domain.call("POST", "services/report/release")
    assert len(domain.claim("step", wait_ms=60_000)) == 1
    assert (domain.claim(), domain.get_wait_type(workflow)) == ([], "suspension")


def test_stored_settings_override_the_file_field_by_field(domain):
    domain.submit_with_keys("-----", "configured")
    attempts = domain.claim("configured")
    assert len(attempts) == 1
    effective = domain.call("PUT", "services/configured", {"concurrency": 3, "retry": "fa"})["effective"]
    assert effective["concurrency"] == {"value": 3, "source": "api"}
    assert effective["timeout_ms"] == {"value": 600_000, "source": "file"}
    assert effective["on_abort"] == {"value": "stay", "source": "default"}
    attempts += domain.claim("configured")
    assert len(attempts) == 3
    task = domain.get_task(domain.submit("configured"))
    assert (task["retry"]["limit"], task["timeout_ms"], task["wait_reason"]["type"]) == (
        3,
        600_000,
        "concurrency",
    )
    assert domain.get_task(domain.submit("configured", retry={"limit": 9}))["retry"]["limit"] == 9

    patched = domain.call("PATCH", "services/configured", {"timeout_ms": 0})
    assert (patched["concurrency"], domain.get_task(domain.submit("configured"))["timeout_ms"]) == (3, None)
    domain.delete("services/configured")
    domain.report(attempts)
    assert len(domain.claim("configured")) == 1


def test_rate_limit_applies_at_once(domain):
    tasks = domain.submit_with_keys("-----")
    domain.call("PATCH", "services/report", {"rate": {"limit": 2, "per_ms": HOUR_MS}})
    assert len(domain.claim()) == 2
    assert domain.get_wait_type(tasks[-1]) == "rate"
    domain.call("PUT", "services/report", {})
    assert len(domain.claim()) == 3


def test_invalid_settings_and_missing_rights_are_rejected(domain):
    for settings, error in [
        ({"command": ["true"]}, "command can be set only in the server's configuration file"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"concurency": 1}, "concurrency"),
        ({"partitions": 2, "concurrency_per_key": 1}, "spans_shards"),
    ]:
        with raises_error(error):
            domain.call("PUT", "services/report", settings)
    with raises_error("forbidden"):
        domain.as_role("operator").call("PUT", "services/report", {})
    with raises_error("forbidden"):
        domain.as_role("submitter").call("POST", "services/report/hold")
    with raises_error("not_found"):
        domain.call("POST", "services/report/release")
    with raises_error("fairness_key needs a service"):
        domain.call("POST", "tasks", {"partner": "p", "document": {"content": ""}, "fairness_key": "a"})


def test_partitions_share_the_limits_and_the_hold(domain):
    domain.call("PUT", "services/report", {"partitions": 2, "concurrency": 5})
    domain.call(
        "POST",
        "tasks/batch",
        {"tasks": [{"service": "report", "idempotency_key": str(key)} for key in range(40)]},
    )
    assert domain.call("POST", "services/report/hold")["counts"]["HELD"] == 40
    assert domain.claim_all() == []
    domain.call("POST", "services/report/release")
    assert len(domain.claim_all()) == 5


def test_list_has_stored_configured_submitted_and_claimed_services(domain):
    domain.call("PUT", "services/stored", {})
    domain.submit("submitted")
    domain.claim("claimed")
    domain.call("POST", "services/held/hold")
    viewer = domain.as_role("viewer")
    assert [
        (each["name"], each["stored"], each["configured"], each["counts"]["NEW"], each["workers"])
        for each in viewer.call("GET", "services")["services"]
    ] == [
        ("claimed", False, False, 0, ["w"]),
        ("configured", False, True, 0, []),
        ("held", True, False, 0, []),
        ("stored", True, False, 0, []),
        ("submitted", False, False, 1, []),
    ]
    assert [each["name"] for each in viewer.call("GET", "services?held=true")["services"]] == ["held"]
    cursor = viewer.call("GET", "services?limit=3")["next"]
    page = viewer.call("GET", f"services?limit=2&cursor={cursor}")
    assert ([each["name"] for each in page["services"]], page["next"]) == (["stored", "submitted"], None)
    assert [each["name"] for each in Domain(domain.server).call("GET", "services")["services"]] == [
        "configured"
    ]


@pytest.mark.parametrize(
    ("held_filter", "expected_names"), [("", "abdefgh"), ("&held=true", "abf"), ("&held=false", "degh")]
)
def test_pages_have_each_selected_service_once_with_its_counts(domain, held_filter, expected_names):
    # The counts are not in the order of the names, so a later one displaces another from a page.
    for name in "hgfedbagd":
        domain.submit(name)
    for name in "abf":
        domain.call("POST", f"services/{name}/hold")
    counts, cursor = [], ""
    while cursor is not None:
        page = domain.call("GET", f"services?limit=2{held_filter}{cursor and f'&cursor={cursor}'}")
        counts += [
            (each["name"], sum(each["counts"].values()))
            for each in page["services"]
            if not each["configured"]
        ]
        cursor = page["next"]
    assert counts == [(name, 2 if name in "dg" else 1) for name in expected_names]


def test_keys_of_one_priority_are_dispatched_round_robin(domain):
    first, *_ = domain.submit_with_keys("aaaaa---bb")
    domain.submit_with_keys("yyz", priority=1)
    assert join_inputs(domain.claim(max=6)) == "yzy-ab"
    domain.submit_with_keys("c")
    assert join_inputs(domain.claim()) == "-abc-aaa"
    assert domain.get_task(first)["fairness_key"] == "a"


def test_concurrency_per_key_limits_each_key_and_not_the_jobs_without_one(domain):
    domain.call("PUT", "services/report", {"concurrency_per_key": 2})
    tasks = domain.submit_with_keys("aaaaab---")
    attempts = domain.claim()
    assert sorted(join_inputs(attempts)) == sorted("aab---")
    assert domain.get_wait_type(tasks[2]) == "fairness_key"
    domain.report([each for each in attempts if each["task"] == tasks[0]])
    assert [each["task"] for each in domain.claim()] == [tasks[2]]
    domain.call("PUT", "services/report", {"concurrency_per_key": 3})
    assert [each["task"] for each in domain.claim()] == [tasks[3]]


def test_steps_and_awaited_children_inherit_the_key_and_erasure_removes_it(domain):
    parent = domain.submit(fairness_key="customer-7")
    attempts = domain.claim()
    awaited, detached = (
        domain.submit("child", parent=parent, awaited=True),
        domain.submit("child", parent=parent),
    )
    assert [domain.get_task(task)["fairness_key"] for task in (awaited, detached)] == ["customer-7", None]
    domain.submit("agent", fairness_key="b", steps=[{"service": "step"}])
    assert domain.call("GET", "tasks?service=step")["tasks"][0]["fairness_key"] == "b"
    domain.report(domain.claim("child") + attempts)
    domain.wait_for_status(parent, "DONE")
    domain.call("POST", "tasks/erase", {"filter": {"id": parent}})
    assert domain.get_task(parent)["fairness_key"] is None


def test_hold_limits_and_running_counts_survive_a_crash(domain):
    domain.call("PUT", "services/keyed", {"concurrency_per_key": 1})
    domain.submit_with_keys("aab", "keyed")
    assert join_inputs(domain.claim("keyed", max=1)) == "a"
    domain.submit_with_keys("-" * 2000)
    domain.call("POST", "services/report/hold")
    domain.server.kill()
    domain.server.start()
    assert (domain.claim(), join_inputs(domain.claim("keyed"))) == ([], "b")
    wait_until(lambda: get_counts(domain) == {"HELD": 2000})
    domain.call("POST", "services/report/release")
    wait_until(lambda: get_counts(domain) == {"PENDING": 2000})


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_any_node_holds_a_service_and_the_hold_survives_the_loss_of_a_node():
    with make_server() as first, first.make_second_node() as second:
        domains = [Domain(first, "default"), Domain(second, "default")]
        domains[0].call("PUT", "services/report", {"partitions": 2})
        tasks = [{"service": "report", "idempotency_key": str(key)} for key in range(20)]
        ids = domains[0].call("POST", "tasks/batch", {"tasks": tasks})["ids"]
        for domain in domains:
            wait_until(lambda domain=domain: {domain.get_wait_type(task) for task in ids} == {"no_worker"})
        domains[1].call("POST", "services/report/hold")
        assert [domain.claim_all() for domain in domains] == [[], []]
        wait_until(lambda: get_counts(domains[0]) == {"HELD": 20})
        second.kill()
        assert domains[0].claim(wait_ms=1000) == []
        domains[0].call("POST", "services/report/release")
        attempts = []
        wait_until(lambda: attempts.extend(domains[0].claim()) or len(attempts) == 20)


def test_command_line_changes_only_the_given_settings(domain):
    domain.run_command(
        "service", "put", "configured", "--rate", "10/s", "--retry", "fa", "--on-abort", "retry"
    )
    lines = domain.run_command("service", "put", "configured", "--retries", "7", "--unset", "on-abort")
    assert {
        "rate 10/1s (api)",
        "concurrency 1 (file)",
        "timeout 10m (file)",
        "on_abort stay (default)",
    } <= set(lines)
    assert domain.call("GET", "services/configured")["retry"] == {"limit": 7, "wait_ms": 1000, "factor": 3}
    assert "concurrency" in domain.run_command("service", "put", "configured", "--unset", "x", exit_code=2)[0]

    [task] = domain.run_command("submit", "configured", "--fairness-key", "acme")
    assert "state HELD" in domain.run_command(
        "service", "hold", "configured", "--for", "1h", "--reason", "upgrade"
    )
    assert domain.run_command("service", "list", "--held")[1].startswith(
        f"configured {domain.name} HELD 1 0 0 1 10/1s"
    )
    lines = domain.run_command("show", task)
    assert "fairness_key acme" in lines
    assert any(line.startswith("wait_reason service configured is held: upgrade (until 2") for line in lines)
    assert "state active" in domain.run_command("service", "release", "configured")


def test_command_line_warns_of_a_hold_on_an_unused_service(domain):
    domain.submit("import")
    assert not any("warning" in line for line in domain.run_command("service", "hold", "import"))
    lines = domain.run_command("service", "hold", "imprt")
    assert "state HELD" in lines
    assert "warning: service imprt has no jobs, workers or command" in lines[-1]


def test_apply_sets_limits_and_prunes_only_stored_services_that_are_not_held(domain, tmp_path):
    def apply_file(text):
        (tmp_path / "setup.toml").write_text(text)
        return domain.run_command("apply", tmp_path / "setup.toml", "--prune")

    domain.submit("submitted")
    domain.call("PUT", "services/old", {})
    domain.call("POST", "services/held/hold")
    assert apply_file("[services.report]\nconcurrency = 2") == [
        "create services.report",
        "delete services.old",
    ]
    domain.call("POST", "services/report/hold")
    assert apply_file("[services.report]\nconcurrency = 2") == ["keep services.report"]
    assert apply_file('[services.report]\nretry = "fa"') == ["update services.report: concurrency, retry"]
    assert domain.call("GET", "services/report")["held"]
