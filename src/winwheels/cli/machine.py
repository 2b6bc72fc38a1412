"""Commands about this machine and its toolchains: doctor, worker and cache."""

import re
import sys

from winwheels import console
from winwheels.cli import cache, flags
from winwheels.cli.output import declare_json, print_json
from winwheels.cli.verb import Arguments, Parser, simple
from winwheels.errors import UsageError
from winwheels.planning.toolchain_choice import choose_toolchain
from winwheels.system.machine import this_machine


def _doctor(arguments: Arguments) -> None:
    from winwheels.diagnose.doctor import examine

    checks = []
    for check in examine():
        checks.append(check._replace(found=console.hint(check.found), fix=console.hint(check.fix)))
        if not arguments.json:
            console.answer(str(check))
    if arguments.json:
        print_json({"checks": [check._asdict() for check in checks]})
    if any(check.state == "missing" for check in checks):
        sys.exit(1)


def _declare_worker(parser: Parser) -> None:
    networks = "who may send work, and so run code here, such as 10.0.0.0/24"
    parser.flag("--allow", "NETWORK", networks, nargs="+", required=True)
    parser.flag("--listen", "ADDRESS", "default: all of this machine's")
    parser.flag("--port", "N", "default: 3632")
    parser.flag("--jobs", "N", "compilers at once; default: from cores and memory")
    parser.flag("--toolchain", "NAME", "default: mingw-cross")
    parser.flag("--offline", "", "use only the cache and local mirrors")


def _worker(arguments: Arguments) -> None:
    from winwheels.compile.distcc import client, worker

    port = arguments.port or str(client.PORT)
    if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 1 << 16):
        raise UsageError(f"--port is '{port}'.", "Give a number from 1 to 65535.")
    request = flags.request_from(arguments)
    jobs = request.jobs or this_machine().jobs(gib_per_job=2)
    toolchain = choose_toolchain(request)
    worker.serve(
        toolchain, arguments.allow, arguments.listen, int(port), jobs, offline=request.offline
    )


VERBS = [
    simple("doctor", "Say what this machine can build, and what it lacks.", declare_json, _doctor),
    simple("worker", "Compile for other machines, through distcc.", _declare_worker, _worker),
    simple("cache", "Show or prune what caches and work trees hold.", cache.declare, cache.run),
]
