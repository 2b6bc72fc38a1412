"""Stand-ins for pip's index and PyTorch's, on loopback, with the layout that each really has."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from support.binaries import wheel
from support.project import sha256

from winwheels.fetch import registries, torch_index
from winwheels.pin import requirements, resolve


class Indexes:
    def __init__(self, folder, url):
        self.folder, self.url, self.asked = folder, url, []

    def add(self, index, project, version, tags=("py3-none-any",), metadata=""):
        page = self.folder / index / project / "index.html"
        page.parent.mkdir(parents=True, exist_ok=True)
        for tag in tags:
            file = wheel(self.folder / index, {}, f"{project}-{version}-{tag}.whl", metadata)
            link = f"/{index}/{quote(file.name)}#sha256={sha256(file.read_bytes())}"
            with page.open("a") as links:
                links.write(f'<a href="{link}">{file.name}</a>\n')


@pytest.fixture
def indexes(project, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            found.asked.append(self.path)

    folder = project.root / "served"
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    found = Indexes(folder, f"http://127.0.0.1:{server.server_port}")
    both = ["cp312-cp312-win_amd64", "cp313-cp313-win_amd64"]
    found.add("simple", "torch", "2.13.0", both[:1], "Requires-Dist: sympy\n")
    found.add("simple", "torch", "2.14.1", both, "Requires-Dist: sympy\n")
    found.add("simple", "torch", "2.15.0", ["cp312-cp312-manylinux_2_28_x86_64"])
    found.add("whl/cu130", "torch", "2.14.1+cu130", both, "Requires-Dist: sympy\n")
    for name in ("sympy", "setuptools", "einops"):
        found.add("simple", name, "84.0" if name == "setuptools" else "1.0")
    monkeypatch.setattr(registries, "pypi_indexes", lambda: [f"{found.url}/simple"])
    monkeypatch.setattr(torch_index, "_root", lambda: f"{found.url}/whl")
    monkeypatch.setattr(requirements, "_held", lambda wanted: ())
    for module in (requirements, resolve):  # two are enough, and each takes a run of uv
        monkeypatch.setattr(module, "pythons", lambda: ["3.12", "3.13"])
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield found
    server.shutdown()
    server.server_close()
