"""The reference graph: which reads and searches a session used again."""

from ctxfold.transforms.graph.edges import Edge, find_edges, find_needs

__all__ = ["Edge", "find_edges", "find_needs"]
