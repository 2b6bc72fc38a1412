"""Our own peak memory in a whole build from a 2 GB source archive on loopback. Aim: 150 MB."""

import functools
import os
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from measure import WINWHEELS, measure, scratch

from winwheels.system import files, places

CMAKE = "cmake_minimum_required(VERSION 3.26)\nproject(big C)\n"
CMAKE += "add_library(big SHARED big.c)\ninstall(TARGETS big)\n"

with scratch() as folder:
    files.write(folder / "big/CMakeLists.txt", CMAKE)
    files.write(folder / "big/big.c", "int one(void) { return 1; }\n")
    with (folder / "big/data").open("wb") as data:
        data.truncate(2_000_000_000)
    with tarfile.open(folder / "big.tar", "w") as archive:
        archive.add(folder / "big", "big")
    pin = files.sha256_of(folder / "big.tar")

    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = f'{{ url = "http://127.0.0.1:{server.server_port}/big.tar", sha256 = "{pin}" }}'
        files.write(
            folder / "recipes/big/recipe.toml",
            f'build = "cmake"\nversions."1".sources = [{source}]',
        )
        try:
            env = os.environ | {"WINWHEELS_WORK": str(folder / "w")}
            cost = measure([*WINWHEELS, "build:big"], cwd=folder, env=env)
        finally:
            server.shutdown()
            files.remove(places.cache() / "files" / pin)
print(f"{cost.megabytes:.0f} MB at its peak, in {cost.seconds:.0f} s")
