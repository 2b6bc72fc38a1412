"""A module that nothing imports can have tests and a manual, and still be no part of the product."""

import grimp
from support.project import CHECKOUT

ENTRY_POINTS = ("winwheels.__main__", "winwheels.cli.development")  # the second is for dodo.py


def test_every_module_is_imported_by_the_product_or_run_as_a_script():
    graph = grimp.build_graph("winwheels", cache_dir=None)
    reached = set(ENTRY_POINTS)
    for entry in ENTRY_POINTS:
        reached |= graph.find_upstream_modules(entry)
    reached |= {name.rpartition(".")[0] for name in reached}
    sources = [path.read_text(encoding="utf-8") for path in CHECKOUT.glob("src/**/*.py")]

    def is_script(module):
        """Its file's name, or that of its folder, stands in quotes in another module."""
        name = module.rpartition(".")[2]
        return any(f'"{name}.py"' in text or f'with_name("{name}")' in text for text in sources)

    unreached = graph.modules - reached
    assert [module for module in sorted(unreached) if not is_script(module)] == []
