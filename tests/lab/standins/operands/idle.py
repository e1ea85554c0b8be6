"""Stand-in for the operands that play no part in giving a pod its GPU: it only passes health probes."""

import contextlib
import signal
import socket
import sys
import threading

PROBE_PORTS = (8080, 9400)


def _answer(port):
    with socket.create_server(("", port)) as server:
        while True:
            with server.accept()[0] as client, contextlib.suppress(OSError):
                client.recv(4096)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")


def stay_healthy():
    # Process 1 of a container has no default action for SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    for port in PROBE_PORTS:
        threading.Thread(target=_answer, args=[port], daemon=True).start()


if __name__ == "__main__":
    stay_healthy()
    signal.pause()
