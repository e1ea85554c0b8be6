"""The Kubernetes API, from inside a pod."""

import functools
import json
import os
import ssl
import urllib.request
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@functools.cache
def _tls():
    return ssl.create_default_context(cafile=ACCOUNT / "ca.crt")


def _call(method, path, body=None, content_type="application/json"):
    request = urllib.request.Request(
        f"https://{os.environ['KUBERNETES_SERVICE_HOST']}{path}",
        data=body and json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": content_type},
        method=method,
    )
    with urllib.request.urlopen(request, context=_tls(), timeout=10) as response:
        return json.load(response)


def get(path):
    return _call("GET", path)


def delete(path, propagation="Background"):
    return _call("DELETE", f"{path}?propagationPolicy={propagation}")


def labels(node):
    return get(f"/api/v1/nodes/{node}")["metadata"]["labels"]


def label(node, new):
    return patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": new}})


def patch(path, body):
    return _call("PATCH", path, body, "application/merge-patch+json")


def apply(folder, body):
    path = f"{folder}/{body['metadata']['name']}?fieldManager=gpu-operator&force=true"
    return _call("PATCH", path, body, "application/apply-patch+yaml")
