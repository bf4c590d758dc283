"""config/kubernetes with no cluster: against the published schemas, and its two workers run natively."""

import re
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from monitor.demo.server import free_ports
from tests.support.daemon import COMMAND, Daemon
from tests.support.kafka import eventually
from tests.support.rig import B_COUNTS, b_outcomes, b_predictions, four

ROOT = Path(__file__).parents[2]
OBJECTS = [
    each for path in (ROOT / "config/kubernetes").iterdir() for each in yaml.safe_load_all(path.read_text())
]


def named(kind, name="mcc-monitor"):
    (found,) = (each for each in OBJECTS if (each["kind"], each["metadata"]["name"]) == (kind, name))
    return found


WORKERS = named("StatefulSet")["spec"]
POD = WORKERS["template"]["spec"]
(CONTAINER,) = POD["containers"]
(SCRAPE,) = named("ServiceMonitor")["spec"]["endpoints"]
ENVIRONMENT = {each["name"]: each["value"] for each in CONTAINER["env"]}


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.29", "1.37"])
def test_they_fit_the_schemas_of_kubernetes(version):
    from kubernetes_validate import ValidationError, validate

    for each in OBJECTS:
        if each["kind"] != "ServiceMonitor":
            assert validate(each, version, strict=True) == version
    with pytest.raises(ValidationError):
        validate(named("StatefulSet") | {"spec": WORKERS | {"replica": 2}}, version, strict=True)


@pytest.mark.slow
def test_the_service_monitor_fits_the_operators_schema():
    from cloudcoil.models.prometheus_operator.v1 import ServiceMonitor

    def known_part(stated):
        return ServiceMonitor.model_validate(stated).model_dump(by_alias=True, exclude_unset=True)

    stated = named("ServiceMonitor")
    assert known_part(stated) == stated
    assert known_part(stated | {"spec": stated["spec"] | {"endpoint": []}}) == stated


def test_their_names_and_labels_lead_to_each_other_and_fit_the_image():
    labels, service = WORKERS["template"]["metadata"]["labels"], named("Service")
    (port,), (served,) = CONTAINER["ports"], service["spec"]["ports"]
    assert (
        service["spec"]["selector"] == named("Service", WORKERS["serviceName"])["spec"]["selector"] == labels
    )
    assert WORKERS["selector"] == named("PodDisruptionBudget")["spec"]["selector"] == {"matchLabels": labels}
    assert named("ServiceMonitor")["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert (SCRAPE["port"], served["targetPort"]) == (served["name"], port["name"])
    assert SCRAPE["authorization"]["credentials"]["name"] == CONTAINER["envFrom"][0]["secretRef"]["name"]

    mounts = {each["name"]: each["mountPath"] for each in CONTAINER["volumeMounts"]}
    (claim,) = (each["metadata"]["name"] for each in WORKERS["volumeClaimTemplates"])
    assert mounts.keys() == {claim, *(each["name"] for each in POD["volumes"])}
    assert Path(ENVIRONMENT["MCC_MONITOR_CACHE_DIR"]).is_relative_to(mounts[claim])
    assert [ENVIRONMENT["MCC_MONITOR_CONFIG"]] == [
        f"{mounts['config']}/{n}" for n in named("ConfigMap")["data"]
    ]
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert f"USER {POD['securityContext']['runAsUser']}\n" in dockerfile
    assert f"EXPOSE {port['containerPort']}\n" in dockerfile


@pytest.mark.slow
def test_two_such_workers_answer_their_probes_and_one_takes_over(
    kafka, postgres_server, tmp_path, monkeypatch
):
    topic, ports = kafka.topic(), free_ports(WORKERS["replicas"])
    secret = {
        "DATABASE_URL": postgres_server.create_database(),
        "KAFKA_BOOTSTRAP_SERVERS": kafka.address,
        "MONITOR_TOKEN": "full",
        "MONITOR_READ_TOKEN": "read",
    }
    assert re.findall(r"--from-literal (\w+)=", (ROOT / "docs/kubernetes.md").read_text()) == list(secret)
    token = {"Authorization": f"Bearer {secret[SCRAPE['authorization']['credentials']['key']]}"}

    def start(port):
        """Each worker has a folder in place of its container's root."""
        root, listen = tmp_path / str(port), f"0.0.0.0:{CONTAINER['ports'][0]['containerPort']}"
        variables = {name: f"{root}{path}" for name, path in ENVIRONMENT.items()}
        config = Path(variables["MCC_MONITOR_CONFIG"])
        config.parent.mkdir(parents=True)
        before, after = named("ConfigMap")["data"][config.name].split(listen)
        config.write_text(f"{before}127.0.0.1:{port}{after}sources: [{{topic: {topic}}}]\n")
        for name, value in (secret | variables).items():
            monkeypatch.setenv(name, value)
        worker = Daemon([*COMMAND, *CONTAINER["args"]], root / "log")
        running.callback(lambda: worker.kill() or worker.wait())
        return worker

    def get(port, path, **options):
        return httpx.get(f"http://127.0.0.1:{port}{path}", timeout=60, **options)

    def leaders(among):
        return [p for p in among if "\nmcc_monitor_leader 1.0" in get(p, SCRAPE["path"], headers=token).text]

    with ExitStack() as running:
        kafka.send(topic, b_predictions())
        workers = {port: start(port) for port in ports}
        for port, worker in workers.items():
            worker.wait_to_say("http_listening", 120)
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                assert get(port, CONTAINER[probe]["httpGet"]["path"]).status_code == 200
            eventually(lambda port=port: get(port, "/readyz").status_code == 200, 120)
        (leader,) = leaders(ports)
        assert workers.pop(leader).stop() == 0
        (standby,) = workers
        kafka.send(topic, b_outcomes())

        def counts():
            return [four(model["total"]) for model in get(standby, "/api/v1/models", headers=token).json()]

        eventually(lambda: counts() == [B_COUNTS], 120)
        assert leaders([standby]) == [standby]
