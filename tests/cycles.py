"""For `make lint`: fail if any files of the package import each other in a cycle.

Imports inside functions and for types count too. Only the two lazy re-exports are left out.
"""

from graphlib import TopologicalSorter

import grimp

graph = grimp.build_graph("autograd_lite", cache_dir=None)
modules = graph.modules - {"autograd_lite", "autograd_lite.nn"}
TopologicalSorter({m: graph.find_modules_directly_imported_by(m) for m in modules}).prepare()
print(f"No import cycles among {len(graph.modules)} modules.")
