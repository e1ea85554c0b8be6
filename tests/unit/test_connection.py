"""The kubeconfig is followed as kubectl follows it. The real client talks to small servers on loopback."""

import base64
import contextlib
import ssl

import pytest
import urllib3
import yaml
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube import connection, manifests
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.api import Api
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.kubeconfig import Kubeconfig
from cryptography import x509

from lab.pki import Authority
from support.api_servers import Handler, context_of, serving


class Echo(Handler):
    def do_GET(self):
        seen = {"port": self.server.server_port, "path": self.path, "headers": dict(self.headers)}
        self.answer(200, {"kind": "Status", "groups": [], "resources": [], "seen": seen})


class Socks(Echo):
    """Takes one SOCKS5 request for a host name, and then answers as that host."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        assert self.rfile.read(4)[3] == 3
        self.server.name = self.rfile.read(self.rfile.read(1)[0] + 2)[:-2]
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


def address(server):
    return f"127.0.0.1:{server.server_port}"


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """What the server saw of a request that was made with a copy of such a kubeconfig."""
    monkeypatch.setenv(connection.ONLY_KUBECONFIG, "true")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def ask(cluster, user=None):
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user or {"token": "ours"}}],
        }
        kubeconfig, copy = Kubeconfig(yaml.safe_dump(config).encode(), "file", None), tmp_path / "elsewhere/copy"
        kubeconfig.anchor_files(str(tmp_path))
        copy.parent.mkdir()
        copy.write_text(kubeconfig.text())
        seen = Api(str(copy)).get("/version")["seen"]
        return {**seen, "headers": {name.lower(): value for name, value in seen["headers"].items()}}

    return ask


def test_the_environment_doesnt_lead_to_another_cluster(ask, monkeypatch):
    with serving(Echo) as ours, serving(Echo) as other:
        monkeypatch.setenv("K8S_AUTH_HOST", f"http://{address(other)}")
        monkeypatch.setenv("K8S_AUTH_API_KEY", "theirs")
        seen = ask({"server": f"http://{address(ours)}"})

    assert (seen["port"], seen["headers"]["authorization"]) == (ours.server_port, "Bearer ours")


def test_its_proxy_is_used_with_its_password_whatever_no_proxy_says(ask, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(Echo) as server, serving(Echo) as proxy:
        seen = ask({"server": f"http://{address(server)}", "proxy-url": f"http://me:p%40ss@{address(proxy)}"})

    assert (seen["port"], seen["path"]) == (proxy.server_port, f"http://{address(server)}/version")
    assert seen["headers"]["proxy-authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_socks_proxy_resolves_the_servers_name(ask):
    pytest.importorskip("socks")
    with serving(Socks) as proxy:
        seen = ask({"server": f"http://localhost:{proxy.server_port}", "proxy-url": f"socks5://{address(proxy)}"})

    assert (seen["port"], proxy.name) == (proxy.server_port, b"localhost")


def test_a_relative_exec_command_is_found_from_the_kubeconfig(ask, tmp_path):
    version = "client.authentication.k8s.io/v1"
    answer = f'{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {{"token": "fresh"}}}}'
    (tmp_path / "login").write_text(f"#!/bin/sh\necho '{answer}'\n")
    (tmp_path / "login").chmod(0o755)
    with serving(Echo) as server:
        seen = ask({"server": f"http://{address(server)}"}, {"exec": {"apiVersion": version, "command": "./login"}})

    assert seen["headers"]["authorization"] == "Bearer fresh"


def test_an_exec_command_that_fails_is_the_cause(ask):
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "no-such-login"}}
    with serving(Echo) as server, pytest.raises(Failure, match="exec command gave no credentials") as raised:
        ask({"server": f"http://{address(server)}"}, user)

    assert "no-such-login" in raised.value.findings[0]["evidence"][0]


def test_it_acts_as_the_user_that_it_names(ask):
    with serving(Echo) as server:
        seen = ask({"server": f"http://{address(server)}"}, {"token": "ours", "as": "admin"})

    assert seen["headers"]["impersonate-user"] == "admin"


class WithoutKeyUsage(Authority):
    """As MicroK8s made its CA."""

    def _sign(self, subject, key, extensions):
        return super()._sign(subject, key, [each for each in extensions if not isinstance(each, x509.KeyUsage)])


@contextlib.contextmanager
def serving_tls(authority, folder):
    (folder / "server.pem").write_bytes(b"".join(authority.issue("api", addresses=["127.0.0.1"])))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    with serving(Echo) as server:
        plain = server.get_request
        server.get_request = lambda: (context.wrap_socket((accepted := plain())[0], server_side=True), accepted[1])
        yield server


@pytest.mark.parametrize(
    ("kind", "is_trusted", "name", "cause"),
    [
        (WithoutKeyUsage, True, "localhost", "lack an extension that Python requires from 3.13"),
        (Authority, False, "localhost", "isn't signed by the kubeconfig's CA"),
        (Authority, True, "other.invalid", "isn't issued for the address"),
    ],
)
def test_a_certificate_that_is_rejected_is_named_with_the_reason(
    ask, tmp_path, monkeypatch, kind, is_trusted, name, cause
):
    usual = urllib3.connection.create_urllib3_context

    def as_on_python_3_13(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(urllib3.connection, "create_urllib3_context", as_on_python_3_13)
    authority = kind()
    (tmp_path / "ca.crt").write_bytes((authority if is_trusted else Authority()).certificate)
    with serving_tls(authority, tmp_path) as server, pytest.raises(Failure, match=cause):
        ask({"server": f"https://{address(server)}", "certificate-authority": "ca.crt", "tls-server-name": name})


class Store(Handler):
    def do_GET(self):
        kinds = [
            ("namespaces/status", "Namespace", False),
            ("namespaces", "Namespace", False),
            ("configmaps", "ConfigMap", True),
        ]
        resources = [dict(zip(("name", "kind", "namespaced"), kind, strict=True)) for kind in kinds]
        known = {"/api/v1": {"resources": resources}, "/api/v1/namespaces/gpus": {"metadata": {}}}
        self.answer(200 if self.path in known else 404, known.get(self.path, {"message": "not found"}))

    def do_POST(self):
        self.server.writes.append((self.command, self.path, self.body()["metadata"]["name"]))
        self.answer(200, {})

    do_PATCH = do_POST


def test_an_object_is_created_or_added_to():
    wanted = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "gpus"}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sharing", "namespace": "gpus"}},
    ]
    with serving(Store) as server:
        server.writes = []
        manifests.CreateObjects(wanted).run(context_of(server))

    assert server.writes == [
        ("PATCH", "/api/v1/namespaces/gpus", "gpus"),
        ("POST", "/api/v1/namespaces/gpus/configmaps", "sharing"),
    ]
