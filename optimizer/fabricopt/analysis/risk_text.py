"""What `risk` prints."""

from fabricopt.analysis.pricing.results import Contender, Risk
from fabricopt.design.answer import UNJOINED, answer
from fabricopt.text import WIDTH, count, paragraphs, percent, table, usd_short, wrap

ROWS = 8


def risk_text(result: Risk, width: int = WIDTH) -> str:
    if not result.designs:
        return answer(result.least_regret, width)
    marks = {"best today": result.best_today, "least regret": result.least_regret.summary}
    shown = [
        (number, each)
        for number, each in enumerate(result.designs, 1)
        if number <= ROWS or each.summary in marks.values()
    ]
    per_token = result.designs[0].usd_per_million_tokens is not None
    over = any(each.over_budget_share for _, each in shown)
    heading = ["", "Wins", "Worst regret", "Mean regret", *["Over a limit"] * over]
    heading += [f"{'$/M tokens' if per_token else 'Cost'}: 5%", "median", "95%"]
    rows = [[str(number), *_figures(each, over)] for number, each in shown]
    names = []
    for number, each in shown:
        tags = ", ".join(tag for tag, summary in marks.items() if summary == each.summary)
        caution = f". {UNJOINED}" * (each.rails_joined is False)
        names += wrap(each.summary + f" [{tags}]" * bool(tags) + caution, width, f"{number:<3}")
    if rest := len(result.designs) - len(shown):
        share = sum(each.win_share for each in result.designs) - sum(e.win_share for _, e in shown)
        names.append(f"   {count(rest, 'other design')} won {percent(share)}; --json lists them.")
    blocks = [
        wrap(_setting(result), width),
        table([heading, *rows], "<" + ">" * (len(heading) - 1)),
        names,
        wrap(_legend(result), width),
    ]
    return paragraphs(blocks)


def _setting(result: Risk) -> str:
    error, drawn = result.model_error, "each throughput is drawn from its range, and today's best"
    return (
        f"{count(result.samples, 'sample')} (seed {result.seed}), with each {result.per}'s price "
        f"within {percent(result.spread)} of today's, and estimates about twice as far"
        + (f"; {drawn} is off by {percent(error)} on average." if error else ".")
    )


def _figures(each: Contender, over: bool) -> list[str]:
    shares = [each.win_share, each.max_regret, each.mean_regret, *[each.over_budget_share] * over]
    if tokens := each.usd_per_million_tokens:
        spread = [f"{usd:#.3g}" for usd in (tokens.p5, tokens.p50, tokens.p95)]
    else:
        spread = [
            usd_short(usd) for usd in (each.cost_usd.p5, each.cost_usd.p50, each.cost_usd.p95)
        ]
    return [*(percent(round(share, 6)) for share in shares), *spread]


def regret_in_words(result: Risk) -> str:
    if not result.turnover_usd:
        return "Regret is the share by which a design's objective falls short of a sample's best."
    return (
        "Regret is the profit that a design gives up against a sample's best, as a share of "
        f"{usd_short(result.turnover_usd)}: the revenue of today's best, or its cost if larger."
    )


def _legend(result: Risk) -> str:
    regret = regret_in_words(result)
    if result.proved_samples == result.samples:
        return f"{regret} Every sample's winner is proved."
    if not result.proved_samples:
        return f"{regret} Winners are not proved: each is the best of the designs that were found."
    return (
        f"{regret} The winner is proved in {result.proved_samples:,} of the samples, and in the "
        "others it is the best of the designs that were found."
    )
