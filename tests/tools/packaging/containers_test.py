"""Runs the commands, probes and drains of tools/packaging as processes, without a container engine."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import os
import re
import signal
import subprocess
import tomllib
from contextlib import ExitStack, contextmanager

import httpx
import kubernetes_validate  # type: ignore[import-untyped]
import pytest
import yaml  # type: ignore[import-untyped]
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from installation import BROKERS, TIMEOUT_SECONDS, Installation, wait_until
from local_cluster import wait_until_balanced
from local_server import PROGRAM, ROOT

PACKAGING = ROOT / "tools/packaging"
CONTAINERFILE = (PACKAGING / "Containerfile").read_text()
HEALTHCHECK, IMAGE_ARGUMENTS = map(json.loads, re.findall(r"^ *CMD (.*)", CONTAINERFILE, re.M))
ENTRYPOINT = json.loads(re.findall(r"^ENTRYPOINT (.*)", CONTAINERFILE, re.M)[0])
COMPOSE = yaml.safe_load((PACKAGING / "compose.yaml").read_text())
MANIFESTS = list(yaml.safe_load_all((PACKAGING / "kubernetes.yaml").read_text()))
CONFIG_MAP, _, NODE_SERVICE, _, STATEFUL_SET = MANIFESTS
POD = STATEFUL_SET["spec"]["template"]["spec"]
CONTAINER = POD["containers"][0]
BLOCKING_SERVICE = """
[services.block]
command = ["sh", "-c", "touch started; until [ -e finish ]; do sleep 0.05; done"]
"""


class Container(Installation):
    """Differs from the manifest only in addresses, paths and the topic prefix."""

    def __init__(self, arguments, configuration, first_node=None):
        super().__init__(is_kafka="brokers" in tomllib.loads(configuration) and not first_node)
        self.arguments, self.configuration, self.first_node = arguments, configuration, first_node or self
        self.token = self.first_node.token
        self.environment |= {"WAYBILL_TOKEN": self.token, "WAYBILL_SECRET": self.token}

    def localize_text(self, text):
        text = text.replace('"kafka:9092"', f'"{BROKERS}"\ntopic_prefix = "{self.first_node.topic_prefix}"')
        return re.sub(r"[\w.-]+:7420", f"127.0.0.1:{self.port}", text).replace("/etc/waybill/", "")

    def start(self):
        (self.directory / "waybill.toml").write_text(
            self.localize_text(self.configuration) + BLOCKING_SERVICE
        )
        command = [str(PROGRAM) if word == "waybill" else word for word in ENTRYPOINT]
        self.process = subprocess.Popen(
            command + [self.localize_text(argument) for argument in self.arguments],
            cwd=self.directory,
            env=self.environment | {"TINI_SUBREAPER": "1"},
        )

    def kill(self):
        """tini cannot forward SIGKILL, so it goes to the server, whose id is in its lock file."""
        lock = self.directory / "waybill-data/lock"
        if self.process.poll() is None and lock.exists():
            os.kill(int(lock.read_text()), signal.SIGKILL)
        self.process.terminate()
        self.process.wait()

    def is_healthy(self):
        assert self.process.poll() is None
        return (
            subprocess.run(list(map(self.localize_text, HEALTHCHECK)), stdout=subprocess.DEVNULL).returncode
            == 0
        )

    def get_probe_status(self, name):
        return httpx.get(
            self.url + CONTAINER[name]["httpGet"]["path"], trust_env=False, timeout=TIMEOUT_SECONDS
        ).status_code

    def check_echo(self, *arguments, **environment):
        command = [PROGRAM, "submit", "echo", '"hello"', "--wait", *arguments]
        environment = environment or self.environment | {"WAYBILL_URL": self.url}
        assert re.search(
            r"DONE.*hello", subprocess.check_output(command, cwd=self.directory, env=environment, text=True)
        )


@contextmanager
def run_containers(argument_lists, configuration):
    with ExitStack() as stack:
        nodes = []
        for arguments in argument_lists:
            nodes.append(
                stack.enter_context(Container(arguments, configuration, nodes[0] if nodes else None))
            )
        for node in nodes:
            wait_until(node.is_healthy, 0.2)
        wait_until_balanced(nodes[0], len(nodes))
        yield nodes


def test_image_serves_with_the_package_configuration():
    container = Container(IMAGE_ARGUMENTS, (PACKAGING / "waybill.toml").read_text())
    del container.environment["WAYBILL_TOKEN"], container.environment["WAYBILL_SECRET"]
    with container:
        wait_until(container.is_healthy, 0.2)
        container.check_echo(WAYBILL_URL=container.url)
        container.process.terminate()
        assert container.process.wait(TIMEOUT_SECONDS) == 0


def test_compose_nodes_form_a_cluster():
    services = {name: service for name, service in COMPOSE["services"].items() if name != "kafka"}
    assert all(service["command"][-1] == f"http://{name}:7420" for name, service in services.items())
    commands = [service["command"] for service in services.values()]
    with run_containers(commands, COMPOSE["configs"]["waybill"]["content"]) as nodes:
        assert [node["name"] for node in nodes[0].call("GET", "nodes")["nodes"]] == list(services)
        for node in nodes:
            node.check_echo()


def test_broker_knows_the_compose_settings():
    admin = AdminClient({"bootstrap.servers": BROKERS})
    broker = ConfigResource(
        ResourceType.BROKER, str(next(iter(admin.list_topics(timeout=TIMEOUT_SECONDS).brokers)))
    )
    names = {
        f"KAFKA_{name}".upper().replace(".", "_")
        for name in admin.describe_configs([broker])[broker].result()
    }
    assert set(COMPOSE["services"]["kafka"]["environment"]) <= names


def test_manifests_match_the_kubernetes_schema():
    for manifest in MANIFESTS:
        kubernetes_validate.validate(manifest, "1.37", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(
            STATEFUL_SET | {"spec": STATEFUL_SET["spec"] | {"replica": 1}}, "1.37", strict=True
        )


def test_manifests_agree_with_the_image_and_the_drain():
    version = subprocess.check_output([PROGRAM, "--version"], text=True).split()[-1]
    assert CONTAINER["image"] == COMPOSE["x-node"]["image"] == f"localhost/waybill:{version}"
    assert "USER {runAsUser}:{runAsGroup}".format(**POD["securityContext"]) in CONTAINERFILE
    assert f"WORKDIR {CONTAINER['volumeMounts'][0]['mountPath']}\n" in CONTAINERFILE
    assert STATEFUL_SET["spec"]["serviceName"] == NODE_SERVICE["metadata"]["name"]
    assert CONTAINER["args"][-1].endswith(f".{NODE_SERVICE['metadata']['name']}:7420")
    drain_seconds = tomllib.loads(CONFIG_MAP["data"]["waybill.toml"])["drain_grace_ms"] / 1000
    assert (
        POD["terminationGracePeriodSeconds"]
        > CONTAINER["lifecycle"]["preStop"]["sleep"]["seconds"] + drain_seconds
    )


def test_pod_drains_without_aborting_its_command():
    names = [f"waybill-{index}" for index in range(STATEFUL_SET["spec"]["replicas"])]
    commands = [[argument.replace("$(POD_NAME)", name) for argument in CONTAINER["args"]] for name in names]
    with run_containers(commands, CONFIG_MAP["data"]["waybill.toml"]) as nodes:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert [node.get_probe_status(probe) for node in nodes] == [200] * len(nodes)
        task = nodes[0].call("POST", "tasks", {"service": "block"})["id"]
        wait_until(lambda: any((node.directory / "started").exists() for node in nodes))
        draining, remaining, _ = sorted(nodes, key=lambda node: not (node.directory / "started").exists())

        draining.process.terminate()
        wait_until(lambda: draining.get_probe_status("readinessProbe") == 503)
        assert draining.get_probe_status("livenessProbe") == 200
        (draining.directory / "finish").touch()
        remaining.check_echo()
        assert draining.process.wait(TIMEOUT_SECONDS) == 0
        remaining.wait_for_status(task, "DONE")

        draining.start()
        wait_until(draining.is_healthy, 0.2)
        wait_until_balanced(draining, len(nodes))
        assert len(draining.call("GET", f"tasks/{task}/attempts")["attempts"]) == 1
