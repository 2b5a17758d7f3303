"""The prefixes of a trace, from the ids of its prompts' blocks."""

import numpy as np

from fabricopt.traffic.columns import Columns
from fabricopt.traffic.numbers import token_counts
from fabricopt_models.arrays import Ints
from fabricopt_models.traffic.prefixes import parents_from_blocks

USUAL_BLOCK_TOKENS = 512  # Mooncake's
_POWERS_OF_TWO = [2**n for n in range(17)]
_SAMPLE = 10_000
_LEAST_FIT = 0.9  # of the requests; a template's tokens can put some of them a block out


def read_prefixes(columns: Columns, rows: Ints, input_tokens: Ints) -> tuple[Ints, Ints]:
    """The parent and the shared tokens of these rows of the file, in this order."""
    every = np.array(columns.blocks)
    starts, blocks = (np.cumsum(every) - every)[rows], every[rows]
    size = _block_tokens(columns, blocks[blocks > 0], input_tokens[blocks > 0])
    ids = np.frombuffer(columns.block_ids, np.int64)
    return parents_from_blocks(ids, starts, blocks, size, input_tokens)


def _block_tokens(columns: Columns, blocks: Ints, tokens: Ints) -> int:
    """The size that is stated, or else that gives each prompt its count of blocks."""
    if "block_size" in columns.cells:
        stated = token_counts(columns, "block_size")
        if len(sizes := np.unique(stated[stated > 0])) != 1:
            raise ValueError(f"{columns.headings['block_size']}: give one size, above zero.")
        return int(sizes[0])
    step = len(blocks) // _SAMPLE + 1
    blocks, tokens = blocks[::step], tokens[::step]
    # A last block that is not full may or may not have an id.
    near = np.percentile(tokens // blocks, [0, 1, 50, 99, 100]).astype(int)
    tried = {*_POWERS_OF_TWO, *(max(int(size) + off, 1) for size in near for off in (-1, 0, 1, 2))}
    fits = {
        size: max(np.mean(-(-tokens // size) == blocks), np.mean(tokens // size == blocks))
        for size in sorted(tried)
    }
    best = [size for size, fit in fits.items() if fit == max(fits.values()) >= _LEAST_FIT]
    for likely in [USUAL_BLOCK_TOKENS], _POWERS_OF_TWO, best:
        if len(found := [size for size in best if size in likely]) == 1:
            return found[0]
    cause = "no one size of block fits the prompts' lengths"
    if best:
        cause = f"the prompts' lengths fit blocks of {best[0]:,} tokens and of {best[-1]:,}"
    raise ValueError(
        f"{columns.headings['blocks']}: {cause}. Give the first request a block_size, in tokens."
    )
