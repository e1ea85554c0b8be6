"""Small API servers on loopback, and the real client for them."""

import contextlib
import http.server
import json
import threading

from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.api import Api
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.steps import Context
from kubernetes import client, dynamic


class Handler(http.server.BaseHTTPRequestHandler):
    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def api_of(server):
    configuration = client.Configuration(host=f"http://127.0.0.1:{server.server_port}")
    configuration.proxy = None
    api = Api(None)
    api._client = dynamic.DynamicClient(client.ApiClient(configuration), discoverer=lambda *_: None)
    return api


def context_of(server, **fields):
    return Context(api_of(server), **fields)
