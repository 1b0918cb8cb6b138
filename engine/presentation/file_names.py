"""The type of a plot node, and the names of the files that plots and tables are exported to."""

from engine.graph.node import Node
from engine.plotting.chart import Chart

type PlotNode = Node[Chart | None]
"""A node that returns a chart, or None if the plot does not apply to the data."""


def get_file_stem(node: Node[object]) -> str:
    """Return the file name, without an extension, for the plot or table `node`."""
    if not node.key:
        raise ValueError(f"Cannot derive a file name: the node of {node.compute!r} has no key.")
    return node.key.removesuffix("_table").replace("_", "-")
