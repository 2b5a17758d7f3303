"""The highest load at which a replica keeps every bound, and the limit to launch it with."""

from collections.abc import Sequence

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.menu import prefill_batch_sizes
from fabricopt_models.serving.replica import Replica
from fabricopt_models.tails.batch_queue import BatchQueue
from fabricopt_models.tails.demand import Demand
from fabricopt_models.tails.prefill_queue import PrefillQueue
from fabricopt_models.tails.prompts import PromptCosts
from fabricopt_models.tails.state import Queue, State, highest_rate


def capacity(
    replica: Replica, demand: Demand, ceiling: Floats, limits: Sequence[int] | None = None
) -> tuple[Floats, Floats]:
    """For each layout, a limit on its requests and its tokens/s. `limits` are those allowed, and
    no layout will be given more tokens/s than its `ceiling`."""
    layouts, most = replica.layouts, replica.max_concurrency
    if limits:
        tried = np.outer(limits, np.ones_like(most))
    elif replica.role == "prefill":
        sizes = prefill_batch_sizes(replica.service)
        batches = np.outer(sorted({sizes[0], sizes[-1]}), layouts.pp * layouts.dp)
        tried = np.maximum(np.minimum(batches, most), layouts.dp)
    else:
        tried = np.maximum(most, layouts.dp)[None]
    costs = _costs(replica, demand)
    queues = [_queue(replica, demand, costs, each) for each in tried]
    rates = np.array([highest_rate(each, len(most)) for each in queues]) * (tried <= most)
    best, every = rates.argmax(axis=0), np.arange(len(most))
    limit, rate = tried[best, every], rates[best, every]
    if not limits and replica.role != "prefill":
        reached = np.minimum(rate, ceiling / layouts.dp / replica.service.output_tokens)
        batch = queues[0].at(np.maximum(reached, 1e-9)[None]).batch[0]
        # The batch's swings hardly ever reach this, even if a replay raises the load.
        swing = np.sqrt(batch * demand.burstiness_over(60.0))
        limit = np.minimum(limit, np.ceil(1.3 * batch + 4 * swing + 4) * layouts.dp)
    return limit, rate * layouts.dp * replica.service.output_tokens


def state_of(replica: Replica, demand: Demand, limit: int, tokens_per_s: float) -> State:
    """Of a replica with one layout."""
    queue = _queue(replica, demand, _costs(replica, demand), np.array([float(limit)]))
    rate = tokens_per_s / replica.service.output_tokens / replica.layouts.dp
    return queue.at(np.maximum(rate, 1e-9)[None])


def _costs(replica: Replica, demand: Demand) -> PromptCosts | None:
    return None if replica.role == "decode" else PromptCosts(replica, demand)


def _queue(replica: Replica, demand: Demand, costs: PromptCosts | None, limit: Floats) -> Queue:
    if costs and replica.role == "prefill":
        return PrefillQueue(replica, demand, costs, limit)
    return BatchQueue(replica, demand, costs, limit)
