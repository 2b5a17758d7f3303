"""Counting on graphs that are given as arrays of edges."""

import networkx as nx
import numpy as np

from fabricopt_models.arrays import Ints


def components(vertices: int, a: Ints, b: Ints) -> Ints:
    """For each vertex of the graph with the edges (a, b), the number of its component."""
    # A large fabric has too many links for networkx, so each vertex is first merged with its
    # lowest neighbour. That keeps the components, and leaves a few edges for each switch.
    merged = np.arange(vertices)
    np.minimum.at(merged, np.maximum(a, b), np.minimum(a, b))
    graph = nx.from_edgelist(enumerate(merged.tolist()))
    graph.add_edges_from(np.column_stack(pairs(merged[a], merged[b])[:2]).tolist())
    component = np.empty(vertices, np.int64)
    for number, members in enumerate(nx.connected_components(graph)):
        component[list(members)] = number
    return component


def pairs(a: Ints, b: Ints) -> tuple[Ints, Ints, Ints]:
    """Each distinct pair of an entry of `a` and that of `b`, in order, and how often it comes."""
    base = int(b.max(initial=0)) + 1
    keys, counts = np.unique(a * base + b, return_counts=True)
    return keys // base, keys % base, counts


def partners(a: Ints, b: Ints, length: int = 0) -> Ints:
    """For each value of `a`, how many distinct values of `b` it is paired with."""
    return np.bincount(pairs(a, b)[0], minlength=length)
