"""Counts and deletes the topics of a benchmark. It needs tools/python."""

import secrets

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient


class BenchmarkTopics:
    def __init__(self, brokers: str) -> None:
        self.prefix = f"benchmark-{secrets.token_hex(4)}"
        #: The options of `waybill serve` that select these topics.
        self.server_arguments = ("--kafka", brokers, "--topic-prefix", self.prefix)
        self._consumer = Consumer({"bootstrap.servers": brokers, "group.id": self.prefix})
        self._admin = AdminClient({"bootstrap.servers": brokers})

    def list_names(self) -> list[str]:
        return [name for name in self._admin.list_topics().topics if name.startswith(f"{self.prefix}.")]

    def count_records(self, suffix: str) -> int:
        topic = f"{self.prefix}.{suffix}"
        partitions = self._consumer.list_topics(topic).topics[topic].partitions
        return sum(
            self._consumer.get_watermark_offsets(TopicPartition(topic, number))[1] for number in partitions
        )

    def close(self) -> None:
        """Deletes the topics."""
        self._consumer.close()
        if names := self.list_names():
            for deletion in self._admin.delete_topics(names).values():
                deletion.result()
