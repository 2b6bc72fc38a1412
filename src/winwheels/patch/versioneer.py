"""Gives a checkout's version to versioneer, which asks only git and takes no variable."""

import io
import json
import posixpath

from winwheels.fetch.unpack import Tree
from winwheels.planning.plan import Plan

# versioneer reads the JSON from between these very lines, as it does in an sdist.
_FILE = """\
import json

version_json = '''
{facts}
'''  # END VERSION_JSON


def get_versions():
    return json.loads(version_json)
"""


def write_version(plan: Plan, tree: Tree) -> None:
    name = posixpath.normpath(posixpath.join(plan.subdirectory, plan.request.versioneer_file))
    if name in tree.files:
        commit = plan.sources[0].commit or None
        facts = {"version": plan.version, "full-revisionid": commit, "dirty": commit is None}
        data = _FILE.format(facts=json.dumps(facts | {"error": None, "date": None})).encode()
        tree.files[name] = tree.store(io.BytesIO(data), len(data), False)
