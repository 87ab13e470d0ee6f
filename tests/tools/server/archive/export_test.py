"""`waybill export`, and `waybill verify` on its bundles."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import hashlib
import json
import shutil
import struct
from pathlib import Path

import pytest
from installation import (
    IS_KAFKA,
    SAMPLE,
    Installation,
    find_files_with,
    flip_byte,
    parse_json_lines,
    run_waybill,
)

pytest_plugins = ["archive_fixtures"]
LARGE_DOCUMENT = "ISA*00~" * 100_000
PROOF_HEADER_SIZE = 40


def read_json(path):
    return json.loads(path.read_text())


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file())


def get_verification_error(bundle, *arguments):
    result = run_waybill("verify", bundle, *arguments)
    assert result.returncode == 1
    return result.stderr


def verify_bundle(bundle, *arguments):
    result = run_waybill("verify", bundle, "--json", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def read_proof(bundle):
    """Returns the header and the records."""
    content = (bundle / "proof.bin").read_bytes()[:-32]
    records, offset = [], PROOF_HEADER_SIZE
    while offset < len(content):
        [size] = struct.unpack_from("<I", content, offset)
        records.append(content[offset + 4 : offset + 4 + size])
        offset += 4 + size
    return content[:PROOF_HEADER_SIZE], records


def write_proof(bundle, header, records):
    """Also updates the checksum in the proof and in the README, as a forger would."""
    old_checksum = (bundle / "proof.bin").read_bytes()[-32:]
    content = header + b"".join(struct.pack("<I", len(record)) + record for record in records)
    checksum = hashlib.sha256(content).digest()
    (bundle / "proof.bin").write_bytes(content + checksum)
    readme = bundle / "README.txt"
    readme.write_text(readme.read_text().replace(old_checksum.hex(), checksum.hex()))


class History:
    """One customer's archived and live tasks, among those of others."""

    def __init__(self, server, partner_url):
        self.server = server
        attributes = {"customer": "alpha"}
        server.call("PUT", "domains/foreign", {})
        server.call("PUT", "partners/foreign", {"url": f"{partner_url}/foreign"})
        server.call("PUT", "partners/acme", {"url": f"{partner_url}/rejects", "headers": {"X-Key": "sesame"}})
        document = {"id": "../../invoice", "content_type": "application/edi-x12", "content": LARGE_DOCUMENT}
        self.delivery = server.deliver("acme", document, "FAILED", attributes=attributes, retry={"limit": 0})
        self.others = [
            server.deliver("foreign", {"content": "foreign"}),
            server.run_job("foreign", "foreign"),
        ]
        server.call("PUT", "partners/acme", {"url": f"{partner_url}/accepts"})
        server.call("POST", f"tasks/{self.delivery}/restart")
        server.wait_for_status(self.delivery, "DONE")
        server.call("PUT", "partners/acme", {"url": f"{partner_url}/foreign"})
        self.attempts = server.call("GET", f"tasks/{self.delivery}/attempts")["attempts"]
        self.events = server.call("GET", f"tasks/{self.delivery}/events")["events"]
        self.early_heads = server.verify()["heads"]
        server.clean_up()
        batch = [
            {"service": "report", "input": name, "attributes": {"customer": name}}
            for name in ["foreign", "alpha"]
        ]
        other, self.job = server.call("POST", "tasks/batch", {"tasks": batch})["ids"]
        self.others.append(other)
        server.report("report", "success", output={"rows": 3}, log="started\n")
        self.heads = server.verify()["heads"]
        server.run_job("foreign")
        self.bundle = server.export("--attribute", "customer=alpha")


@pytest.fixture(scope="module")
def history(partner_url):
    with Installation() as server:
        yield History(server, partner_url)


@pytest.fixture
def bundle(history, tmp_path):
    return Path(shutil.copytree(history.bundle, tmp_path / "bundle"))


def test_bundle_has_readable_files(history, bundle, partner_url):
    delivery, job = bundle / "tasks" / history.delivery, bundle / "tasks" / history.job
    assert [task["id"] for task in parse_json_lines((bundle / "tasks.jsonl").read_text())] == [
        delivery.name,
        job.name,
    ]
    assert (delivery / "document.edi").read_text() == LARGE_DOCUMENT
    assert read_json(delivery / "task.json")["document"]["id"] == "../../invoice"
    assert parse_json_lines((delivery / "events.jsonl").read_text()) == history.events
    assert read_json(delivery / "attempts.json")["attempts"] == history.attempts
    settings = [attempt["settings"] for attempt in read_json(delivery / "partner.json")["attempts"]]
    assert [each["url"] for each in settings] == [f"{partner_url}/rejects", f"{partner_url}/accepts"]
    assert (settings[0]["credentials"], settings[0]["header_names"]) == (["headers"], ["X-Key"])
    assert list_files(job) == [
        "attempts.json",
        "events.jsonl",
        "input.json",
        "log.txt",
        "output.json",
        "task.json",
    ]
    assert (read_json(job / "input.json"), read_json(job / "output.json")) == ("alpha", {"rows": 3})
    assert (job / "log.txt").read_text() == "started\n"


def test_bundle_has_no_other_data(history, bundle):
    for marker in ["foreign", "sesame", *history.others]:
        assert find_files_with(bundle, marker) == []


def test_bundle_is_tied_to_head(history, bundle):
    verified = verify_bundle(bundle, *(f"--head={head}" for head in history.heads))
    assert verified["tasks"] == 2
    assert verified["head"] in run_waybill("verify", bundle).stdout
    assert verify_bundle(bundle, "--head", verified["head"]) == verified
    history.server.verify("--head", verified["head"])

    shard, number, _ = verified["head"].split(":")
    assert "another hash" in get_verification_error(bundle, f"--head={shard}:{number}:{'0' * 64}")
    for heads in [history.early_heads, [f"{shard}:{int(number) + 1}:{'0' * 64}"], [f"63:1:{'0' * 64}"]]:
        assert "no --head covers" in get_verification_error(bundle, *(f"--head={head}" for head in heads))


def test_each_altered_or_missing_file_is_named(bundle):
    for name in list_files(bundle):
        content = (bundle / name).read_bytes()
        for altered in [flip_byte(content, len(content) // 2), content[:-1], content + b"\n"]:
            (bundle / name).write_bytes(altered)
            assert f"{name} was altered" in get_verification_error(bundle)
        (bundle / name).unlink()
        assert f"{name} is missing" in get_verification_error(bundle)
        (bundle / name).write_bytes(content)
    verify_bundle(bundle)


def test_added_files_and_links_are_named(history, bundle):
    (bundle / "tasks" / "invoice.pdf").write_text("")
    (bundle / "tasks.jsonl").unlink()
    (bundle / "tasks.jsonl").symlink_to(history.bundle / "tasks.jsonl")
    error = get_verification_error(bundle)
    assert "tasks/invoice.pdf was added" in error
    assert "tasks.jsonl was altered" in error


def test_document_forged_in_proof_too_is_detected(history, bundle):
    document = bundle / "tasks" / history.delivery / "document.edi"
    document.write_text(LARGE_DOCUMENT.replace("ISA*00", "ISA*01"))
    header, records = read_proof(bundle)
    write_proof(bundle, header, [record.replace(b"ISA*00", b"ISA*01") for record in records])
    assert "proof.bin was altered" in get_verification_error(bundle)


def test_proof_without_one_of_its_records_is_detected(bundle):
    header, records = read_proof(bundle)
    for index in range(1, len(records)):
        write_proof(bundle, header, records[:index] + records[index + 1 :])
        assert "was altered" in get_verification_error(bundle)


def test_recorded_bundle_still_verifies():
    assert verify_bundle(SAMPLE / "bundle")["tasks"] == 3


def test_selection_errors(history, tmp_path):
    def get_export_error(*arguments):
        result = history.server.run_tool("export", tmp_path / "bundle", *arguments)
        assert result.returncode == 1
        return result.stderr

    assert "no task matches" in get_export_error("--partner", "acme", "--status", "FAILED")
    assert "several domains (default, foreign)" in get_export_error("--service", "report")
    assert list(tmp_path.iterdir()) == []
    assert verify_bundle(history.server.export("--service", "report", "--domain", "foreign"))["tasks"] == 1
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle" / "notes").write_text("")
    assert "not an empty directory" in get_export_error("--task", history.job)
    assert list_files(tmp_path) == ["bundle/notes"]


def test_export_without_archive_writes_nothing(history, tmp_path):
    result = history.server.run_tool(
        "export", tmp_path / "b", "--attribute", "customer=alpha", config="journal.toml"
    )
    assert result.returncode == 1
    assert "--archive-directory" in result.stderr
    assert "nothing was exported" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_export_with_missing_archive_file_reports_partial_bundle(history, tmp_path):
    options = ["--attribute", "customer=alpha", "--archive-directory", tmp_path]
    result = history.server.run_tool("export", tmp_path / "b", *options, config="journal.toml")
    assert result.returncode == 1
    assert history.server.list_archive_files()[0].name in result.stderr
    assert f"the bundle in {tmp_path / 'b'} is partial" in result.stderr
    assert verify_bundle(tmp_path / "b")["tasks"] == 1


@pytest.mark.parametrize("command", ["verify", "replay"])
def test_command_without_archive_warns(history, command):
    result = history.server.run_tool(command, config="journal.toml")
    assert result.returncode == 0
    assert "which were not read" in result.stderr


def test_credential_in_partner_url_is_not_exported(server, partner_url):
    for url in [partner_url, f"{partner_url}/in?token=sesame"]:
        server.call("PUT", "partners/acme", {"url": url})
        task = server.deliver("acme", {"content": "invoice"})
    bundle = server.export("--partner", "acme")
    assert find_files_with(bundle, "sesame") == []
    [attempt] = read_json(bundle / "tasks" / task / "partner.json")["attempts"]
    assert "may contain a credential" in attempt.pop("note")
    masked_url = f"{partner_url}/in?token=[hidden]"
    assert attempt == {"number": 1, "settings": None, "partner": "acme", "url": masked_url}
    verify_bundle(bundle)
    assert read_json(bundle / "tasks" / task / "attempts.json")["attempts"][0]["url"].endswith(
        "token=[hidden]"
    )


def test_erased_data_needs_recorded_erasure(server):
    archived = server.run_job("alpha")
    server.clean_up()
    live = server.run_job("alpha")
    assert server.erase({"attribute.customer": "alpha"}) == (2, 2)
    bundle = server.export("--service", "report")
    assert verify_bundle(bundle)["tasks"] == 2
    assert find_files_with(bundle, "alpha") == []
    for task in [archived, live]:
        assert list_files(bundle / "tasks" / task) == [
            "attempts.json",
            "erased.txt",
            "events.jsonl",
            "task.json",
        ]

    header, records = read_proof(bundle)
    redaction_index = max(index for index, record in enumerate(records) if len(record) > 64)
    write_proof(bundle, header, records[:redaction_index])
    assert f"task {archived} is erased, but no erasure is recorded" in get_verification_error(bundle)


@pytest.mark.skipif(IS_KAFKA, reason="the recording is an embedded journal")
def test_format_1_tasks_are_proven_by_barrier():
    server = Installation.from_format_1_recording()
    assert "format 1" in server.run_tool("export", "bundle", "--domain", "default").stderr
    with server:
        tasks = server.call("GET", "tasks?domain=default")["tasks"]
        bundle = server.export("--domain", "default")
        assert verify_bundle(bundle, *(f"--head={head}" for head in server.verify()["heads"]))[
            "tasks"
        ] == len(tasks)

        bundle = server.export("--attribute", "month=01")
        header, records = read_proof(bundle)
        index = next(index for index, record in enumerate(records) if len(record) == 64)
        write_proof(bundle, header, [*records[:index], flip_byte(records[index], 40), *records[index + 1 :]])
        assert "no format barrier matches" in get_verification_error(bundle)
