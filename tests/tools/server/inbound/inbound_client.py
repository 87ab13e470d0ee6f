"""Sends documents as a partner does, and reads them back."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import http.client
import json
from contextlib import closing
from urllib.parse import urlencode

from installation import wait_until
from task_load import Connection

RECEIVED_TYPE = "waybill.document.received"


def post_document(domain, content, partner="acme", headers=None, token=None, server=None, **query):
    """Returns the status and the parsed body."""
    server = server or domain.server
    query = query if token else query | {"domain": domain.name}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        headers = {"Authorization": f"Bearer {token or server.token}", **(headers or {})}
        connection.request("POST", f"/v1/partners/{partner}/inbound?{urlencode(query)}", content, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def download_document(domain, document_id):
    return Connection(domain.server).send("GET", f"documents/{document_id}/content?domain={domain.name}")


def list_received_files(domain):
    """Returns the name and content of each inbound document, oldest first."""
    return [
        (task["attributes"]["file_name"], download_document(domain, task["document"]["id"]))
        for task in domain.list_tasks("inbound=true")
    ]


def wait_for_poll_error(domain, text):
    def get_message():
        return (domain.call("GET", "partners/acme")["poll_error"] or {}).get("message", "")

    wait_until(lambda: text in get_message())
    return get_message()
