"""What one pass through the model sends, per token of an attention rank."""

from dataclasses import replace

import numpy as np

from fabricopt_models.arrays import Floats, expected_distinct
from fabricopt_models.llm import Experts, Llm
from fabricopt_models.network.collectives import Links, Transfer
from fabricopt_models.serving.layout import Layouts
from fabricopt_models.serving.service import BYTES, Service

ACTIVATION_BYTES = 2
# An all-gather is used if it sends less than this share of an all-to-all's fabric bytes. A smaller
# saving is lost to its extra rounds.
GATHER_BELOW = 0.5


def pass_traffic(
    service: Service, layouts: Layouts, links: Links, *, prefill: bool
) -> list[Transfer]:
    """The traffic under the algorithms for small, medium and large messages.

    A pass takes whichever is fastest at its batch size.
    """
    llm = service.llm
    token_bytes = llm.hidden * ACTIVATION_BYTES
    in_domain = np.minimum(layouts.tp, layouts.piece)
    all_reduces = links.all_reduces(token_bytes, layouts.tp, in_domain, one_shot=True)
    crosses_fabric = (layouts.gpus > layouts.piece).astype(float)
    sent_bytes = token_bytes * llm.residual_streams / layouts.tp
    other = links.send(sent_bytes, crosses_fabric) * (layouts.pp - 1)
    if not prefill and np.any(layouts.cp > 1):
        other += _context_exchange(llm, layouts, links)
    if not llm.experts:
        return [each * llm.blocks + other for each in all_reduces]

    # With one attention rank every GPU already has every token, and an all-reduce sums the
    # experts. With several, tokens go to their experts by all-to-all, or to every GPU by an
    # all-gather and back by a reduce-scatter.
    stage = layouts.stage
    local = np.minimum(stage, layouts.piece)
    routed_layers: Floats = np.where(layouts.dp > 1, float(llm.expert_layers), 0.0)
    routed_bytes = llm.expert_hidden * ACTIVATION_BYTES
    eager, bulk = links.all_gathers(routed_bytes * layouts.dp, stage, local)
    arithmetic = service.stored.experts.arithmetic(links.server.gpu)
    copy_bytes = (llm.expert_hidden * BYTES[arithmetic] + routed_bytes) / 2 / layouts.tp
    all_to_all = _expert_all_to_all(llm.experts, copy_bytes, stage, local, links, prefill)
    # The choice rests on bytes and not on link speeds, so a faster fabric is never slower.
    lighter = bulk.fabric_bytes_per_unit < GATHER_BELOW * all_to_all.fabric_bytes_per_unit
    gathers = ~layouts.all_to_all
    if not service.backend_is_known:
        gathers |= lighter & (layouts.overlap == 0)
    gathered_layers: Floats = routed_layers * gathers
    # No measured run shows whole experts gaining from an all-gather that is not much lighter.
    least = all_to_all * ((layouts.es == 1) & ~lighter).astype(float)
    eager, bulk = (_at_least(each, least) for each in (eager, bulk))
    summed: Floats = llm.blocks - routed_layers
    rest = all_to_all * (2 * (routed_layers - gathered_layers)) + other
    return [
        all_reduce * summed + gather * (2 * gathered_layers) + rest
        for all_reduce, gather in zip(all_reduces, (eager, eager, bulk), strict=True)
    ]


def _context_exchange(llm: Llm, layouts: Layouts, links: Links) -> Transfer:
    """The GPUs that split a cache gather each other's queries, then the softmax's totals, and
    then sum their outputs."""
    layers = sum(each.layers for each in llm.attention)
    width = sum(x.layers * x.heads * sum(x.decode_dims) for x in llm.attention) / layouts.tp
    mean_bytes = width * layouts.cp * ACTIVATION_BYTES / (3 * max(layers, 1))
    eager, _ = links.all_gathers(mean_bytes, layouts.cp, np.minimum(layouts.cp, layouts.piece))
    return eager * (3 * layers)


def _at_least(transfer: Transfer, least: Transfer) -> Transfer:
    """`transfer` with each of its times raised to that of `least`. Its bytes stay the same."""
    raised = Transfer(*map(np.maximum, transfer.terms, least.terms))
    return replace(raised, fabric_bytes_per_unit=transfer.fabric_bytes_per_unit)


def _expert_all_to_all(
    experts: Experts, copy_bytes: Floats, ranks: Floats, local: Floats, links: Links, prefill: bool
) -> Transfer:
    """The mean of dispatch and combine. Decode sends a copy to each expert, and prefill only one to
    each domain and each GPU."""
    domains = ranks / local
    copies: Floats | int = experts.top_k
    local_copies = copies
    if prefill:
        local_copies = expected_distinct(ranks, experts.top_k)
        reachable = np.ceil(domains * experts.top_groups / experts.groups)
        copies = expected_distinct(reachable, experts.top_k)
    return links.all_to_all(
        scale_up_bytes=copy_bytes * local_copies * (1 - 1 / local),
        fabric_bytes=copy_bytes * copies * (1 - 1 / domains),
        ranks=ranks,
        local=local,
    )
