"""topics.py BROKERS delete PREFIX, or topics.py BROKERS create TOPIC VALUE…"""

import sys
import time

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

TIMEOUT_SECONDS = 120


def list_topics(admin: AdminClient, prefix: str) -> list[str]:
    return [name for name in admin.list_topics().topics if name.startswith(prefix)]


def delete_topics(admin: AdminClient, prefix: str) -> None:
    if names := list_topics(admin, prefix):
        for deletion in admin.delete_topics(names).values():
            deletion.result()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while list_topics(admin, prefix):
        assert time.monotonic() < deadline, f"the topics {names} still exist"
        time.sleep(0.05)


def main(brokers: str, command: str, name: str, *values: str) -> None:
    admin = AdminClient({"bootstrap.servers": brokers})
    if command == "delete":
        delete_topics(admin, name)
    else:
        admin.create_topics([NewTopic(name, 1)])[name].result()
        producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
        for value in values:
            producer.produce(name, value.encode())
        assert producer.flush(TIMEOUT_SECONDS) == 0


if __name__ == "__main__":
    main(*sys.argv[1:])
