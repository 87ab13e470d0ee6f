"""The path and the reply code in the attempts of a file transfer."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import pytest
from faulty_servers import Hooks, serve_ftp, serve_sftp


class RenameDenied(Hooks):
    def rename(self, source, target):
        raise PermissionError(13, "Permission denied")


@pytest.mark.parametrize(
    ("serve", "hooks", "expected_code"),
    [
        (serve_ftp, Hooks, 226),
        (serve_sftp, Hooks, 0),
        (serve_ftp, RenameDenied, 550),
        (serve_sftp, RenameDenied, 3),
    ],
)
def test_attempt_has_the_final_path_and_the_reply_code(partner, inbox, serve, hooks, expected_code):
    with serve(inbox, hooks()) as settings:
        partner.configure(settings, file_name="new {document}")
        task = partner.wait_until_final(partner.submit("PO-1.csv"))
    [attempt] = partner.api.call("GET", f"tasks/{task['id']}/attempts")["attempts"]
    assert (attempt["url"], attempt["status_code"]) == (settings["url"] + "new%20PO-1.csv", expected_code)
    assert attempt["request_headers"] is None


def test_attempt_has_the_reply_code_of_a_rejected_file(partner, inbox):
    hooks = Hooks()
    hooks.open_reply = "553 Name not allowed"
    with serve_ftp(inbox, hooks) as settings:
        partner.configure(settings)
        task = partner.wait_until_final(partner.submit("a"))
    assert partner.api.call("GET", f"tasks/{task['id']}/attempts")["attempts"][0]["status_code"] == 553
