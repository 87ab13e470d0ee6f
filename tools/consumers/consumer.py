"""Prints the events of a task topic: consumer.py BROKERS TOPIC

It needs confluent-kafka, flatbuffers, and the output of `flatc --python schemas/event.fbs` on PYTHONPATH.
"""

import sys

from confluent_kafka import Consumer
from waybill.schema.Event import Event
from waybill.schema.EventType import EventType
from waybill.schema.Status import Status


def get_enum_name(enumeration: type, value: int) -> str:
    names = {known: key for key, known in vars(enumeration).items() if not key.startswith("_")}
    return names.get(value, str(value))


def main(brokers: str, topic: str) -> None:
    consumer = Consumer(
        {"bootstrap.servers": brokers, "group.id": f"{topic}.example-python", "auto.offset.reset": "earliest"}
    )
    consumer.subscribe([topic])
    # Delivery is at least once. Store this in the same transaction as the effects of each event.
    last_seq: dict[str, int] = {}
    while True:
        record = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            print(record.error(), file=sys.stderr)
            continue
        event = Event.GetRootAs(record.value())
        task = event.Task().decode()
        if event.Seq() > last_seq.get(task, 0):
            last_seq[task] = event.Seq()
            kind, status = get_enum_name(EventType, event.Type()), get_enum_name(Status, event.Status())
            print(f"{task}/{event.Seq()} {kind} {status}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
