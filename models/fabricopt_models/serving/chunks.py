"""How many tokens an engine is started to take in one pass."""

import numpy as np

from fabricopt_models.arrays import Floats, ceil_div
from fabricopt_models.serving.layout import Layout, Role
from fabricopt_models.serving.menu import MAX_PREFILL_BATCH_TOKENS
from fabricopt_models.serving.service import Service

PAGE_TOKENS = 256  # a multiple of every engine's page
# Prompt tokens in one pass of a shared pool. Attention ranks each bring their own to the experts.
CHUNK_TOKENS, RANK_CHUNK_TOKENS = 8192, 2048


def pass_tokens(service: Service, layout: Layout, role: Role, requests_per_rank: int) -> int:
    """The most that an attention rank takes in one pass, when it has prompts to prefill."""
    tokens = RANK_CHUNK_TOKENS if layout.dp > 1 else CHUNK_TOKENS
    if role == "prefill":
        tokens = int(prefill_pass_tokens(service, ceil_div(requests_per_rank, layout.pp)))
    else:
        tokens = max(tokens, requests_per_rank * (service.draft_tokens + 2))
    return ceil_div(tokens, PAGE_TOKENS) * PAGE_TOKENS


def prefill_pass_tokens(service: Service, prompts: Floats | int) -> Floats:
    """For a prefill pool that is to take so many mean prompts in a pass."""
    tokens = prompts * service.input_tokens
    return np.asarray(np.clip(tokens, RANK_CHUNK_TOKENS, MAX_PREFILL_BATCH_TOKENS))
