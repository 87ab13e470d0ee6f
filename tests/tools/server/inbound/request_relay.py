"""Relays to sftp-server or to vsftpd, and runs a hook just before the server gets a request."""

import contextlib
import socket
import socketserver
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO

#: Gets `list`, `read`, `rename` or `remove`, and the request's bytes.
RequestHook = Callable[[str, bytes], None]

# 200 is SSH_FXP_EXTENDED, which a poll uses only for posix-rename.
SFTP_OPERATIONS = {11: "list", 3: "read", 18: "rename", 200: "rename", 13: "remove"}
FTP_OPERATIONS = {b"NLST": "list", b"RETR": "read", b"RNTO": "rename", b"DELE": "remove"}


@contextlib.contextmanager
def serve_connections(relay: Callable[[socket.socket, BinaryIO], None]) -> Iterator[int]:
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with contextlib.suppress(ConnectionError), self.request.makefile("rb") as requests:
                relay(self.request, requests)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextlib.contextmanager
def relay_sftp(hook: RequestHook) -> Iterator[str]:
    """Yields the command that sshd must run for a session."""

    def relay(client: socket.socket, requests: BinaryIO) -> None:
        command = ["/usr/lib/openssh/sftp-server"]
        with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=client.fileno()) as server:
            assert server.stdin
            while length := requests.read(4):
                request = requests.read(int.from_bytes(length))
                if operation := SFTP_OPERATIONS.get(request[0]):
                    hook(operation, request)
                server.stdin.write(length + request)

    with serve_connections(relay) as port:
        yield f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & cat >&3; kill $!'"


@contextlib.contextmanager
def relay_ftp(server_port: int, hook: RequestHook) -> Iterator[int]:
    """Yields the relay's port. Data connections go directly to the server."""

    def copy_replies(server: socket.socket, client: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while replies := server.recv(4096):
                client.sendall(replies)

    def relay(client: socket.socket, requests: BinaryIO) -> None:
        with socket.create_connection(("127.0.0.1", server_port)) as server:
            threading.Thread(target=copy_replies, args=[server, client], daemon=True).start()
            for request in requests:
                if operation := FTP_OPERATIONS.get(request[:4]):
                    hook(operation, request)
                server.sendall(request)

    with serve_connections(relay) as port:
        yield port
