"""doit's way in. The product is the task graph in src/winwheels/cli/graph.py."""

from winwheels.cli.development import lint, test
from winwheels.cli.graph import VERBS as PRODUCT

VERBS = [*PRODUCT, test, lint]
