"""A server with an invalid source does not start, and names the setting."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import socket

import pytest
from installation import run_waybill

TARGET = 'topic = "orders"\nservice = "import"\n'


@pytest.fixture
def unused_address():
    with socket.socket() as reservation:
        reservation.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reservation.getsockname()[1]}"


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ('service = "import"', "sources.orders.topic is required"),
        ('topic = "^orders.*"\nservice = "import"', "line 3: sources.orders.topic must be one topic's name"),
        ('topic = "orders"', "needs exactly one of service, partner and message_type"),
        (TARGET + 'partner = "shop"', "needs exactly one of"),
        ('topic = "orders"\nmessage_type = "waybill.task.failed"', "is reserved"),
        ('topic = "orders"\nmessage_type = "a"\nbacklog_max = 1', "needs a service or a partner"),
        ('topic = "orders"\nservice = "waybill.cleanup"', "cannot be a built-in service"),
        (TARGET + 'domain = "other"\n[services.import]\ncommand = ["true"]', "may not use"),
        (TARGET + 'domain = "a.b"', "sources.orders.domain must be"),
        (TARGET + "orderd = true", 'did you mean "ordered"'),
        (TARGET + 'start = "newest"', "sources.orders.start"),
        (TARGET + "retry.limit = -1", "sources.orders.retry.limit"),
        (TARGET + 'content_type = "text/csv"', "does not apply to a service"),
        (TARGET + 'kafka.sasl.usrname = "u"', "[sources.orders.kafka] sasl.usrname"),
        (TARGET + 'kafka.auto.offset.reset = "latest"', "[sources.orders.kafka] sets auto.offset.reset"),
        (
            TARGET + 'kafka = {"security.protocol" = "ssl", "ssl.ca.location" = "absent.pem"}',
            "ssl.ca.location",
        ),
    ],
)
def test_invalid_source_is_rejected_at_start(tmp_path, unused_address, settings, error):
    (tmp_path / "waybill.toml").write_text(f'[sources.orders]\nbrokers = "{unused_address}"\n{settings}\n')
    result = run_waybill("serve", "--config", "waybill.toml", "--listen", "127.0.0.1:0", directory=tmp_path)
    assert result.returncode != 0
    assert error in result.stderr
