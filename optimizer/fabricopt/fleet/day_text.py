"""Workloads that run side by side, as a table of their loads and replicas through the day."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fabricopt.design import Design
from fabricopt.design.groups import periods_of
from fabricopt.design.ranking import seeks_profit
from fabricopt.fleet.day import clock, idle_gpus, load_shares, pools_of
from fabricopt.fleet.range_text import between, run_in_few_words, time_range, with_range
from fabricopt.fleet.result import WorkloadResult
from fabricopt.fleet.text import cache_hits, latencies, pool_split, role_name
from fabricopt.text import number, percent, table, usd_short, wrap


class DayRow(NamedTuple):
    label: str
    values: Sequence[float]  # in each period
    write: Callable[[float], str] = number

    @property
    def cells(self) -> list[str]:
        return list(map(self.write, self.values))

    @property
    def extremes(self) -> list[str]:
        return [self.write(min(self.values)), self.write(max(self.values))]


def day_table(design: Design, width: int) -> list[str]:
    """Where the periods are too many for the width, it gives the least and the most."""
    periods = periods_of(design)
    own = [list(day_rows(design, each)) for each in design.workloads]
    rows = [row._replace(label=f"  {row.label}") for each in own for row in each]
    rows.append(idle_row(design))
    heading = ["Replicas, from", *(clock(n, periods) for n in range(periods))]
    heading = heading if periods > 1 else ["Replicas", "all day"]
    lines = table([heading, *([row.label, *row.cells] for row in rows)], "<" + ">" * periods)
    if periods > 2 and max(map(len, lines)) > width:
        heading = [f"Replicas, over {periods} periods", "Least", "Most"]
        lines = table([heading, *([row.label, *row.extremes] for row in rows)], "<>>")
    rest = iter(lines)
    found = [next(rest)]
    for workload, own_rows in zip(design.workloads, own, strict=True):
        found += wrap(_headline(design, workload), width, f"{workload.name}: ")
        found += [next(rest) for _ in own_rows]
    return [*found, *rest]


def day_rows(design: Design, workload: WorkloadResult) -> Iterator[DayRow]:
    shares = load_shares(workload)
    peak = number(max(workload.load_tokens_per_s))
    yield DayRow(f"load, of {peak} tokens/s", shares["load"], percent)
    if "served" in shares:
        verb = "sold" if seeks_profit(design) else "served"
        yield DayRow(verb, shares["served"], percent)
    for pool in pools_of(design, workload):
        place = f" on {pool.server}" * bool(design.fabrics)
        yield DayRow(f"{role_name(pool)} {pool_split(pool)}{place}", pool.replicas_by_period)


def idle_row(design: Design) -> DayRow:
    assert design.compute
    return DayRow(f"Idle GPUs, of {design.compute.gpus:,}", idle_gpus(design))


def _headline(design: Design, workload: WorkloadResult) -> str:
    performance, revenue_usd = workload.performance, workload.revenue_usd_per_year
    tokens = "trained tokens" if workload.kind == "training" else "tokens"
    phrases = [f"{usd_short(workload.usd_per_million_tokens or 0)} per million {tokens}"]
    phrases += [latencies(performance), cache_hits(performance)]
    if ends := performance.tokens_per_s_range:
        phrases.append(f"can carry {with_range(performance.tokens_per_s or 0, ends)}")
    if days := performance.days_to_train:
        likely = f" ({between(time_range(performance, days))})" if ends else ""
        phrases.append(f"the run needs {number(days)} days{likely} at this speed")
    if revenue_usd and seeks_profit(design):
        phrases.append(f"earns {usd_short(revenue_usd)} a year")
    if performance.nearest_run:
        phrases.append(f"measured: {run_in_few_words(performance.nearest_run)}")
    return "; ".join(filter(None, phrases))
