"""The tree of prefixes in a stream of requests.

A request owns the tokens of its prompt that were new. Here, a parent is always the owner of the
last token that is shared, so each step up the tree shares fewer tokens.
"""

import numpy as np

from fabricopt_models.arrays import Floats, Ints
from fabricopt_models.traffic.requests import NO_PARENT, Requests

# A prefix from which more requests branch is a system prompt or a document, not one conversation.
MOST_BRANCHES_IN_SESSION = 8


def parents_from_blocks(
    block_ids: Ints, starts: Ints, blocks: Ints, block_tokens: int, input_tokens: Ints
) -> tuple[Ints, Ints]:
    """The parent and shared tokens of each request, from the leading blocks that came earlier.
    A request has `blocks` of the `block_ids`, from its place in `starts`."""
    parent, seen = np.full(len(blocks), NO_PARENT), np.zeros(len(blocks), np.int64)
    # The requests that agree with another up to this depth, and the first of those that each does.
    rows, first, depth = np.arange(len(blocks)), np.zeros(len(blocks), np.int64), 0
    while (going_on := blocks[rows] > depth).any():
        rows, first = rows[going_on], first[going_on]
        ids = block_ids[starts[rows] + depth]
        order = np.lexsort((ids, first))
        rows, first, ids = rows[order], first[order], ids[order]
        leads = np.append(True, (first[1:] != first[:-1]) | (ids[1:] != ids[:-1]))
        first, depth = rows[leads][np.cumsum(leads) - 1], depth + 1
        parent[rows[~leads]], seen[rows[~leads]] = first[~leads], depth
        is_alone = leads & np.append(leads[1:], True)
        rows, first = rows[~is_alone], first[~is_alone]
    shared = np.minimum(seen * block_tokens, np.minimum(input_tokens, input_tokens[parent]))
    return _owners(parent, shared), shared


def picked(source: Requests, rows: Ints, copy: Ints, arrival_s: Floats) -> Requests:
    """These rows in this order, as a stream that starts cold. Rows of different copies share
    nothing, and a prefix whose owner was left out passes to the first row that has it."""
    parent, shared = np.full(len(rows), NO_PARENT), np.zeros(len(rows), np.int64)
    if source.shared_tokens.any():
        above, starts = source.parent.tolist(), source.shared_tokens.tolist()
        ends = source.input_tokens.tolist()
        furthest: dict[int, tuple[int, int]] = {}  # in an owner's tokens: how far, and by whom
        bases = (copy * len(source)).tolist()
        for place, (owner, base) in enumerate(zip(rows.tolist(), bases, strict=True)):
            end = ends[owner]
            while owner != NO_PARENT:
                reached, by = furthest.get(base + owner, (0, NO_PARENT))
                if end > reached:
                    furthest[base + owner] = end, place
                if reached:
                    parent[place], shared[place] = by, min(reached, end)
                    break
                owner, end = above[owner], starts[owner]
    return Requests(
        arrival_s=arrival_s,
        input_tokens=source.input_tokens[rows],
        output_tokens=source.output_tokens[rows],
        parent=_owners(parent, shared),
        shared_tokens=shared,
    )


def sessions(requests: Requests) -> Ints:
    """For each request, the first of its conversation."""
    fork = requests.parent * (requests.shared_tokens.max() + 1) + requests.shared_tokens
    _, forks, branches = np.unique(fork, return_inverse=True, return_counts=True)
    return roots(np.where(branches[forks] > MOST_BRANCHES_IN_SESSION, NO_PARENT, requests.parent))


def roots(parent: Ints) -> Ints:
    root = np.where(parent == NO_PARENT, np.arange(len(parent)), parent)
    while (root[root] != root).any():
        root = root[root]
    return root


def _owners(parent: Ints, shared: Ints) -> Ints:
    """Moves each parent up to the request in which the last shared token was new."""
    parent = parent.copy()
    rows = np.flatnonzero(parent != NO_PARENT)
    while len(rows := rows[shared[parent[rows]] >= shared[rows]]):
        parent[rows] = parent[parent[rows]]
    return parent
