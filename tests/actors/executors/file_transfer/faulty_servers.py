"""SFTP and FTP servers whose operations a test can intercept."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs, disable-error-code=import-untyped

import asyncio
import contextlib
import os
import threading
from pathlib import Path

import asyncssh
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

AUTH = {"type": "basic", "username": "user", "password": "secret"}


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


class DisconnectError(Exception):
    """Raised by a hook to drop the connection."""


class Hooks:
    """The defaults are those of a server that does not rename onto a file. OSError rejects a request."""

    login_methods = ("password",)
    open_reply = None
    free_bytes = 1 << 30

    def __init__(self):
        self.login_count = 0

    def on_open(self):
        pass

    def on_write(self):
        """SFTP only."""

    def on_close(self, path):
        pass

    def rename(self, source, target):
        if target.exists():
            raise FileExistsError(17, "File exists")
        source.rename(target)


@contextlib.contextmanager
def serve_sftp(inbox, hooks):
    class Login(asyncssh.SSHServer):
        def connection_made(self, connection):
            self.needs_key = "publickey" in hooks.login_methods

            async def report_partial_success():
                del connection.send_userauth_success
                self.needs_key = False
                connection.send_userauth_failure(partial_success=True)

            if self.needs_key:
                connection.send_userauth_success = report_partial_success

        def public_key_auth_supported(self):
            return self.needs_key

        def validate_public_key(self, username, key):
            return True

        def password_auth_supported(self):
            return "password" in hooks.login_methods and not self.needs_key

        def validate_password(self, username, password):
            return password == AUTH["password"]

        def kbdint_auth_supported(self):
            return "keyboard-interactive" in hooks.login_methods

        def get_kbdint_challenge(self, *_):
            return "", "", "", [("Password:", False)]

        def validate_kbdint_response(self, username, responses):
            return list(responses) == [AUTH["password"]]

    class Files(asyncssh.SFTPServer):
        def __init__(self, channel):
            super().__init__(channel, chroot=os.fsencode(inbox))
            hooks.login_count += 1

        def run_hook(self, hook, *paths):
            try:
                hook(*(Path(os.fsdecode(path)) for path in paths))
            except DisconnectError:
                self.connection.abort()
                raise asyncssh.SFTPConnectionLost("disconnected") from None

        def open(self, *arguments):
            self.run_hook(hooks.on_open)
            return super().open(*arguments)

        def write(self, *arguments):
            self.run_hook(hooks.on_write)
            return super().write(*arguments)

        def close(self, file):
            file.close()
            self.run_hook(hooks.on_close, file.name)

        def rename(self, source, target):
            self.run_hook(hooks.rename, self.map_path(source), self.map_path(target))

        posix_rename = rename

        def statvfs(self, path):
            return asyncssh.SFTPVFSAttrs(bsize=4096, frsize=1, blocks=1 << 30, bfree=hooks.free_bytes)

    host_key = asyncssh.generate_private_key("ssh-ed25519")

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1", 0, server_factory=Login, sftp_factory=Files, server_host_keys=[host_key]
        )

    with asyncio.Runner() as runner:
        server = runner.run(listen())
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            url = f"sftp://127.0.0.1:{server.get_port()}/"
            yield {"url": url, "auth": AUTH, "host_key": host_key.export_public_key().decode()}
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()


@contextlib.contextmanager
def serve_ftp(inbox, hooks):
    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()

        def on_login(self, username):
            hooks.login_count += 1

        def on_file_received(self, path):
            hooks.on_close(Path(path))

        def ftp_STOR(self, path, mode="w"):
            try:
                hooks.on_open()
            except DisconnectError:
                self.respond("421 Idle timeout")
                return self.close_when_done()
            return self.respond(hooks.open_reply) if hooks.open_reply else super().ftp_STOR(path, mode)

        def ftp_RNTO(self, path):
            source, self._rnfr = self._rnfr, None
            if not source:
                return self.respond("503 RNFR first")
            try:
                hooks.rename(Path(source), Path(path))
            except DisconnectError:
                return self.close()
            except OSError as error:
                return self.respond(f"550 {error.strerror}")
            return self.respond("250 Renamed")

    Handler.authorizer.add_user(AUTH["username"], AUTH["password"], str(inbox), perm="elrdfw")
    server = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop())
    stop_requested = threading.Event()

    def run_server():
        while not stop_requested.is_set():
            server.ioloop.loop(timeout=0.05, blocking=False)

    thread = threading.Thread(target=run_server)
    thread.start()
    try:
        yield {"url": f"ftp://127.0.0.1:{server.address[1]}/", "auth": AUTH}
    finally:
        stop_requested.set()
        thread.join()
        server.close_all()
