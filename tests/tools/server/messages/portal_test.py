"""A token with the role partner reaches its partner's deliveries and settings, and nothing else."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from installation import IS_KAFKA, find_files_with, wait_until
from portal_client import OPENAPI, PortalClient
from standardwebhooks import Webhook, WebhookVerificationError
from task_load import Connection

#: api.roles checks that the OpenAPI file has every route. Any that is not listed here must return 403.
PUBLIC_ROUTES = {"GET /healthz", "GET /readyz", "GET /v1/me", "GET /v1/sign-on"}
#: They need no role, and reject the request for another reason.
SELF_AUTHENTICATING_ROUTES = {
    "POST /as2": 400,
    "POST /v1/sign-on/start": 404,
    "POST /v1/sign-on/finish": 404,
    "POST /v1/sign-out": 409,
}
PORTAL_ROUTES = {
    "POST /v1/partners/{name}/inbound": 201,
    "GET /v1/portal": 200,
    "PUT /v1/portal/subscriptions": 400,
    "POST /v1/portal/secret/rotate": 200,
    "POST /v1/portal/secret/finish": 409,
    "POST /v1/portal/secret/cancel": 409,
    "GET /v1/portal/deliveries": 200,
    "GET /v1/portal/deliveries/{id}": 200,
    "GET /v1/portal/deliveries/{id}/content": 200,
    "POST /v1/portal/deliveries/{id}/resend": 204,
}
ROUTES = [
    f"{method.upper()} {path}"
    for path, operations in OPENAPI["paths"].items()
    for method in operations
    if method != "parameters"
]
ACME_ORDERS = {"type": "order.*", "attributes": {"customer": "acme"}}


def put_partner(domain, name="acme", path="acme", **settings):
    """Sends only `settings`, unlike Domain.put_partner."""
    url = f"{domain.receiver.url}/{path}"
    return domain.call("PUT", f"partners/{name}", {"url": url, "retry": {"limit": 0}, **settings})


def deliver(domain, partner="acme", status="DONE", content="text", **fields):
    task = domain.call("POST", "tasks", {"partner": partner, "document": {"content": content}, **fields})[
        "id"
    ]
    domain.server.wait_for_status(task, status)
    return task


def delete_entity(domain, path):
    Connection(domain.server).send("DELETE", f"{path}?domain={domain.name}")


def send_to_route(portal, route, task, query=""):
    method, path = route.split()
    return portal.send(method, path.replace("{id}", task).replace("{name}", "acme") + query)


def list_subscriptions(domain):
    return [
        (each["type"], each["attributes"]) for each in domain.call("GET", "partners/acme")["subscriptions"]
    ]


@pytest.fixture
def portal(domain):
    put_partner(domain, allowed_types=[ACME_ORDERS, "news"])
    return PortalClient(domain, "acme")


def test_every_route_is_forbidden_unless_it_is_listed(domain, portal):
    task = deliver(domain)
    expected = dict.fromkeys(ROUTES, 403) | dict.fromkeys(PUBLIC_ROUTES, 200) | PORTAL_ROUTES
    expected |= SELF_AUTHENTICATING_ROUTES
    # The rotation comes last, so that `finish` and `cancel` find none in progress.
    routes = sorted(ROUTES, key=lambda route: route.endswith("/secret/rotate"))
    responses = {route: send_to_route(portal, route, task, f"?domain={domain.name}") for route in routes}
    assert {route: status for route, (status, _) in responses.items()} == expected

    forbidden_routes = [route for route in ROUTES if expected[route] == 403]
    bodies = {responses[route][1] for route in forbidden_routes}
    bodies |= {send_to_route(portal, route, "0" * 13, "?domain=missing")[1] for route in forbidden_routes}
    assert len(bodies) == 1


def test_other_tasks_look_like_missing_ones(domain, server, portal):
    put_partner(domain, "other")
    server.call("PUT", "partners/acme", {"url": domain.receiver.url})
    other_ids = [
        deliver(domain, "other"),
        domain.call("POST", "tasks", {"service": "acme"})["id"],
        server.deliver("acme", {"content": "another domain"}),
        "7zzzzzzzzzzzz",
        "not-an-id",
    ]
    own_ids = [deliver(domain), deliver(domain)]

    assert portal.list_ids() == own_ids[::-1]
    cursor = portal.call("GET", "/deliveries?limit=1")["next"]
    assert portal.list_ids(f"cursor={cursor}") == own_ids[:1]
    for route in PORTAL_ROUTES:
        for task in other_ids if "{id}" in route else []:
            status, body = send_to_route(portal, route, task)
            assert (status, json.loads(body)["detail"]) == (404, f'there is no delivery "{task}"')
    assert portal.get_error("GET", "/deliveries?partner=other") == (400, "bad_input")
    assert portal.get_error("GET", "/deliveries?domain=default") == (404, "not_found")


def test_responses_have_nothing_of_siblings_operators_or_credentials(domain, portal):
    put_partner(
        domain, path="acme?key=private", headers={"X-Private": "private"}, subscriptions=[ACME_ORDERS]
    )
    put_partner(domain, "private-partner", "reject", subscriptions=[{"type": "*"}])
    domain.put_service("private-service", "*")
    labels = {"attributes": {"customer": "acme", "private": "private"}, "origin": {"name": "private"}}
    published = domain.publish("order.paid", "[1]", **labels)
    own, sibling, job = published["ids"]
    domain.server.wait_for_status(own, "DONE")
    blocked = deliver(domain, status="NEW", after=[job], mediation_key="private")
    domain.call("POST", "partners/acme/hold", {"reason": "private"})

    delivery = portal.get_delivery(own)
    assert (delivery["status"], delivery["message_type"]) == ("DONE", "order.paid")
    assert [(each["outcome"], each["status_code"]) for each in delivery["attempts"]] == [("Succeeded", 200)]
    assert portal.send("GET", f"/v1/portal/deliveries/{own}/content") == (200, b"[1]")
    text = json.dumps(
        [delivery, portal.get_delivery(blocked), portal.get_settings(), portal.call("GET", "/deliveries")]
    )
    for hidden in ("private", sibling, job, published["document"], "admin", "first", "customer"):
        assert hidden not in text


def test_failed_and_done_deliveries_are_resent(domain, receiver, portal):
    put_partner(domain, path="reject")
    task = deliver(domain, status="FAILED")
    assert (portal.list_ids("status=FAILED"), portal.list_ids("status=DONE")) == ([task], [])
    put_partner(domain)
    for _ in range(2):
        portal.call("POST", f"/deliveries/{task}/resend")
        domain.server.wait_for_status(task, "DONE")

    assert [headers["webhook-id"] for _, headers, _ in receiver.requests] == [task] * 3
    assert [attempt["status_code"] for attempt in portal.get_delivery(task)["attempts"]] == [400, 200, 200]
    events = domain.call("GET", f"tasks/{task}/events")["events"]
    assert [event["by"] for event in events if event["type"] == "Restarted"] == [portal.user] * 2


def test_unsent_stopped_and_erased_deliveries_cannot_be_read_or_resent(domain, portal):
    erased = deliver(domain)
    domain.call("POST", "tasks/erase", {"filter": {"id": erased}})
    failed_dependency = deliver(domain, status="FAILED", after=[domain.fail_job("approval")])
    put_partner(domain, path="reject", retry={"limit": 1, "wait_ms": 3_600_000})
    delayed = deliver(domain, status="NEW", delay_ms=3_600_000)
    stopped = deliver(domain, status="PENDING")
    wait_until(lambda: domain.call("GET", f"tasks/{stopped}")["transport_status"] == "fail")
    assert portal.get_error("POST", f"/deliveries/{stopped}/resend") == (409, "not_resendable")
    domain.call("POST", f"tasks/{stopped}/interrupt", {})

    for task in (erased, failed_dependency, delayed, stopped):
        delivery = portal.get_delivery(task)
        assert (delivery["can_read"], delivery["can_resend"]) == (False, False)
        expected = (410, "erased") if task == erased else (409, "not_sent")
        assert portal.get_error("GET", f"/deliveries/{task}/content") == expected
        assert portal.get_error("POST", f"/deliveries/{task}/resend") == (409, "not_resendable")


def test_selected_types_get_the_required_attributes(domain, portal):
    put_partner(domain, subscriptions=[{"type": "invoice.sent"}])
    settings = portal.select_types("order.paid", "order.item.*", "news")
    assert settings["types"] == ["news", "order.item.*", "order.paid"]
    assert (settings["allowed_types"], settings["fixed_types"]) == (["news", "order.*"], ["invoice.sent"])

    def is_delivered(message_type, customer):
        return bool(domain.publish(message_type, attributes={"customer": customer})["ids"])

    assert is_delivered("order.paid", "acme") and is_delivered("news", "other")
    assert not is_delivered("order.paid", "other") and not is_delivered("order.shipped", "acme")
    for pattern in ("*", "order", "orders.*", "news.*", "invoice.sent", "waybill.*"):
        assert portal.get_error("PUT", "/subscriptions", {"types": [pattern]}) == (403, "type_not_allowed")
    for body in ({"types": [{"type": "order.*"}]}, {"types": ["order*"]}, {"types": [], "url": "http://a"}):
        assert portal.get_error("PUT", "/subscriptions", body) == (400, "bad_input")
    portal.select_types()
    assert list_subscriptions(domain) == [("invoice.sent", {})]


def test_alerts_cannot_be_allowed(domain, portal):
    with pytest.raises(RuntimeError, match=r"allowed_types\[0\] cannot begin with"):
        put_partner(domain, allowed_types=["waybill.*"])
    put_partner(domain, allowed_types=["*"])
    assert portal.get_error("PUT", "/subscriptions", {"types": ["waybill.*"]}) == (403, "type_not_allowed")


def test_allowed_type_cannot_lack_the_condition_of_a_subscription(domain):
    put_partner(domain, subscriptions=[ACME_ORDERS])
    for pattern in ("*", "order.*", "order.paid"):
        with pytest.raises(RuntimeError, match="could drop that condition"):
            put_partner(domain, allowed_types=[pattern])
    put_partner(domain, allowed_types=[ACME_ORDERS, "news"])
    assert PortalClient(domain, "acme").get_settings()["types"] == ["order.*"]


def test_put_keeps_selected_subscriptions_within_allowed_types(domain, portal):
    put_partner(domain, subscriptions=[{"type": "invoice.sent"}])
    portal.select_types("order.*", "news")
    selected = list_subscriptions(domain)
    put_partner(domain, concurrency=2)
    assert list_subscriptions(domain) == selected

    put_partner(domain, allowed_types=[{"type": "order.paid", "attributes": {"customer": "new"}}])
    assert list_subscriptions(domain) == [("invoice.sent", {}), ("order.paid", {"customer": "new"})]
    put_partner(domain, allowed_types=None)
    assert list_subscriptions(domain) == [("invoice.sent", {}), ("order.paid", {"customer": "new"})]
    put_partner(domain)
    assert list_subscriptions(domain) == []


def test_old_secret_signs_until_the_rotation_is_finished(domain, receiver, portal):
    def list_valid_secrets(*secrets):
        deliver(domain, content="{}")
        _, headers, body = receiver.requests[-1]

        def is_valid(secret):
            try:
                return Webhook(secret).verify(body, dict(headers)) == {}
            except WebhookVerificationError:
                return False

        return list(filter(is_valid, secrets))

    put_partner(domain, headers={"X-Key": "unchanged"})
    assert portal.get_settings()["secret_state"] == "none"
    old = portal.call("POST", "/secret/rotate")["secret"]
    discarded = portal.call("POST", "/secret/rotate")["secret"]
    assert portal.get_error("POST", "/secret/rotate") == (409, "rotating")
    assert portal.call("POST", "/secret/cancel")["secret_state"] == "active"
    new = portal.call("POST", "/secret/rotate")["secret"]
    assert list_valid_secrets(old, discarded, new) == [old, new]
    assert "secret" not in portal.get_settings()
    portal.call("POST", "/secret/finish")
    assert list_valid_secrets(old, discarded, new) == [new]

    assert receiver.requests[-1][1]["X-Key"] == "unchanged"
    entry = domain.call("GET", "audit?subject=partner&limit=1")["changes"][0]
    assert (entry["by"], entry["replaced_credentials"]) == (portal.user, ["secret"])
    assert find_files_with(domain.server.directory, new.removeprefix("whsec_")) == []


def test_concurrent_rotations_show_only_secrets_that_are_stored(portal):
    portal.call("POST", "/secret/rotate")
    with ThreadPoolExecutor(8) as threads:
        statuses = threads.map(lambda _: portal.send("POST", "/v1/portal/secret/rotate")[0], range(8))
        assert sorted(statuses) == [200] + [409] * 7


def test_token_does_not_pass_to_a_new_partner_with_the_same_name(domain, server, portal):
    old_task = deliver(domain)
    delete_entity(domain, "partners/acme")
    assert portal.get_error("GET") == (401, "unauthorized")
    put_partner(domain)
    new_task = deliver(domain)

    with pytest.raises(RuntimeError, match="partner_changed"):
        server.call("PUT", f"users/{portal.user}", portal.settings)
    assert {send_to_route(portal, route, new_task)[0] for route in PORTAL_ROUTES} == {401}
    new_portal = PortalClient(domain, "acme")
    assert new_portal.list_ids() == [new_task]
    assert new_portal.get_error("GET", f"/deliveries/{old_task}/content") == (404, "not_found")


def test_partner_is_the_only_role_of_its_user(domain, server, portal):
    put_partner(domain, "other")
    for settings, error in [
        ({"roles": {domain.name: "partner"}}, "partner is required"),
        ({"roles": {domain.name: "partner"}, "partner": "missing"}, "there is no partner"),
        ({"roles": {domain.name: ["partner", "viewer"]}, "partner": "acme"}, "partner alone"),
        ({"roles": {domain.name: "partner", "default": "viewer"}, "partner": "acme"}, "partner alone"),
        ({"roles": {domain.name: "viewer"}, "partner": "acme"}, "partner alone"),
        ({"roles": {domain.name: "partner"}, "partner": "other"}, "partner_changed"),
        ({"roles": {domain.name: "viewer"}}, "partner_changed"),
    ]:
        with pytest.raises(RuntimeError, match=error):
            server.call("PUT", f"users/{portal.user}", settings)
    assert server.call("PUT", f"users/{portal.user}", portal.settings)["partner"] == "acme"

    new_token = server.call("POST", f"users/{portal.user}/rotate", {})["token"]
    assert portal.get_error("GET") == (401, "unauthorized")
    portal.token = new_token
    assert portal.get_settings()["name"] == "acme"


def test_token_works_on_another_node_or_after_a_restart(domain, server, portal):
    task = deliver(domain)

    def check_portal():
        assert portal.select_types("news")["types"] == ["news"]
        assert portal.send("GET", f"/v1/portal/deliveries/{task}/content") == (200, b"text")
        assert portal.send("GET", f"/v1/tasks/{task}")[0] == 403

    if IS_KAFKA:
        with server.make_second_node() as node:
            portal.port = node.port
            check_portal()
    else:
        server.kill()
        server.start()
        check_portal()
