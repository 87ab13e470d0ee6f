"""Where a source starts, and what it does when the topic changes under its offsets."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource  # type: ignore[attr-defined]
from installation import BROKERS, find_files_with, wait_until
from source_fixtures import SourceServer, admin, create_topics, wait_for_results


def stop_server(server):
    """Unlike a kill, this leaves a Kafka journal's group at once."""
    with server.process:
        server.process.terminate()
    assert server.process.returncode == 0


def test_offsets_survive_restarts_cleanup_and_erasure_and_belong_to_one_topic():
    with create_topics(1, 1) as [topic, other_topic]:
        topic.send(b'"before the start"')
        other_topic.send(b'"other"')
        source = topic.format_source("orders", service="import", start="latest")
        with SourceServer(source) as server:
            server.wait_for_offsets("orders", 1)
            stop_server(server)
            topic.send(b'"private-value"', key="private-key", headers={"ce_subject": "private-subject"})
            topic.set_partition_count(2)
            topic.send(b'"new partition"', partition=1)
            server.start()
            server.wait_for_offsets("orders", 2, 1)
            assert sorted(server.list_inputs("import")) == ["new partition", "private-value"]

            server.report("import", "success")
            server.run_cli("erase", "--attribute", "record_key=private-key")
            wait_until(lambda: not find_files_with(server.directory / "waybill-data", "private-"))
            server.call("POST", "cleanup", {"older_than_ms": 0})
            stop_server(server)
            server.verify()
            for path in (server.directory / "waybill-data").glob("views*"):
                path.unlink()
            server.set_sources(source, other_topic.format_source("other", service="other"))
            server.start()
            topic.set_partition_count(3)
            topic.send(b'"added while running"', partition=2)
            server.wait_for_offsets("orders", 2, 1, 1)
            assert server.list_inputs("import") == ["added while running"]

            stop_server(server)
            server.set_sources(other_topic.format_source("orders", service="moved"))
            server.start()
            server.wait_for_offsets("orders", 1)
            assert server.list_inputs("moved") == ["other"]


def test_lost_offsets_are_reported_until_an_operator_skips_them():
    names = ["deleted", "shorter", "longer", "running"]
    with create_topics(2, 1, 1, 1) as created:
        topics = dict(zip(names, created, strict=True))
        with SourceServer(*[topics[name].format_source(name, service=name) for name in names]) as server:
            for name in names:
                topics[name].send(b"1", b"2", partition=0)
            server.wait_for_offsets("deleted", 2, 0)
            for name in ["shorter", "longer", "running"]:
                server.wait_for_offsets(name, 2)
            with pytest.raises(RuntimeError, match="not_lost"):
                server.call("POST", "sources/deleted/skip")

            topics["running"].delete()
            server.wait_for_state("running", "error")
            topics["running"].create()
            topics["running"].send(b"3", b"4", b"5")
            server.wait_for_state("running", "offset_lost")

            stop_server(server)
            topics["deleted"].send(b"3", b"4", b"5", partition=0)
            topics["deleted"].delete_records(4)
            topics["deleted"].send(b"6", partition=1)
            for name, values in [("shorter", [b"3"]), ("longer", [b"3", b"4", b"5"])]:
                topics[name].delete()
                topics[name].create()
                topics[name].send(*values)
            server.start()

            assert (
                "offsets 2 to 3 were deleted" in server.wait_for_state("deleted", "offset_lost")["last_error"]
            )
            server.wait_for_offsets("deleted", 2, 1)
            assert [each["lost"] for each in server.get_source("deleted")["partitions"]] == [True, False]
            assert 'source_lost_partitions{domain="default",source="deleted"} 1\n' in server.read_metrics()
            assert "no longer has offset 2 of partition 0" in (server.directory / "server.log").read_text()
            assert (
                server.run_cli("source", "skip", "deleted")
                == "Partition 0 continues at offset 4 instead of 2.\n"
            )
            for name in ["shorter", "longer", "running"]:
                assert "recreated" in server.wait_for_state(name, "offset_lost")["last_error"]
                assert server.list_inputs(name) == [1, 2]
                server.call("POST", f"sources/{name}/skip")

            for name, inputs in [
                ("deleted", [1, 2, 6, 5]),
                ("shorter", [1, 2, 3]),
                ("longer", [1, 2, 3, 4, 5]),
                ("running", [1, 2, 3, 4, 5]),
            ]:
                server.wait_for_state(name, "running")
                wait_until(lambda name=name: server.get_source(name)["lag"] == 0)
                assert server.list_inputs(name) == inputs


def test_aborted_record_makes_no_task_and_deleted_markers_are_not_lost_offsets():
    cluster = admin.list_topics()
    [settings] = wait_for_results(
        admin.describe_configs([ConfigResource("broker", str(cluster.controller_id))])
    )
    if int(settings["transaction.state.log.replication.factor"].value) > len(cluster.brokers):
        pytest.skip("the broker cannot run transactions; start it with tools/kafka")

    with create_topics(1) as [topic], SourceServer(topic.format_source("orders", service="import")) as server:
        producer = Producer({"bootstrap.servers": BROKERS, "transactional.id": topic.name})
        producer.list_topics(topic.name)
        producer.init_transactions()
        for value, end_transaction in [
            (b"1", producer.commit_transaction),
            (b"2", producer.abort_transaction),
        ]:
            producer.begin_transaction()
            producer.produce(topic.name, value)
            producer.flush()
            end_transaction()
        # A marker follows each of the two records.
        server.wait_for_offsets("orders", 4)
        stop_server(server)
        topic.delete_records(4)
        topic.send(b"3")
        server.start()
        server.wait_for_offsets("orders", 5)
        assert server.list_inputs("import") == [1, 3]
