"""Sends requests with a partner's token, and checks the portal's responses against the OpenAPI file."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import http.client
import json
import secrets
from contextlib import closing

import jsonschema_rs
import yaml  # type: ignore[import-untyped]
from local_server import ROOT

OPENAPI = yaml.load((ROOT / "schemas/openapi.yaml").read_text(), yaml.CSafeLoader)
SCHEMAS = json.loads(json.dumps(OPENAPI["components"]["schemas"], default=str))


def validate_response(schema_name, value):
    jsonschema_rs.validate(
        {"$ref": f"#/components/schemas/{schema_name}", "components": {"schemas": SCHEMAS}}, value
    )
    return value


class PortalClient:
    def __init__(self, domain, partner):
        self.port, self.user = domain.server.port, f"portal-{secrets.token_hex(4)}"
        self.settings = {"roles": {domain.name: "partner"}, "partner": partner}
        self.token = domain.server.call("PUT", f"users/{self.user}", self.settings)["token"]

    def send(self, method, path, body=None):
        """Returns the status and the body."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method, suffix="", body=None):
        status, text = self.send(method, f"/v1/portal{suffix}", body)
        assert status < 300, text
        return json.loads(text) if text else None

    def get_error(self, method, suffix="", body=None):
        status, text = self.send(method, f"/v1/portal{suffix}", body)
        assert status >= 400, text
        return status, json.loads(text)["code"]

    def get_settings(self):
        return validate_response("Portal", self.call("GET"))

    def get_delivery(self, task):
        return validate_response("PortalDelivery", self.call("GET", f"/deliveries/{task}"))

    def list_ids(self, query=""):
        page = self.call("GET", f"/deliveries?{query}")
        return [validate_response("PortalDelivery", delivery)["id"] for delivery in page["deliveries"]]

    def select_types(self, *types):
        return self.call("PUT", "/subscriptions", {"types": types})
