"""A proxy that refuses everything, so that a build cannot download what its recipe does not pin.

It is a guard against accidents, not a sandbox: it stops the tools that honour proxy variables,
which CMake, curl, git, pip and Python all do.
"""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def refusing_downloads(asked: list[str]) -> Iterator[dict[str, str]]:
    """Gives the variables to set, and adds each address that is asked for to `asked`."""

    class Refuse(socketserver.StreamRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(OSError):
                request = self.rfile.readline(4096).decode(errors="replace").split()
                if len(request) > 1:  # the method, and then the address
                    asked.append(request[1])
                while self.rfile.readline(4096).strip():  # the headers end at an empty line
                    pass
                self.wfile.write(b"HTTP/1.1 403 Not a pinned source\r\nContent-Length: 0\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_address[1]}"
        try:
            yield dict.fromkeys(("http_proxy", "https_proxy", "ftp_proxy"), proxy)
        finally:
            server.shutdown()
