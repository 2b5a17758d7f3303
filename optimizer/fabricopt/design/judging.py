"""Adds to a design which rules it passes, as read from its own cable list."""

from dataclasses import replace

from fabricopt.checks.rules import faults_by_rule
from fabricopt.checks.rules.from_design import lists_of
from fabricopt.design import Design
from fabricopt.design.rules import RuleResult, RulesAsked
from fabricopt.instance.instance import Instance
from fabricopt.text import joined
from fabricopt.wiring.groups import Inventory
from fabricopt_models.network.rule_sets import PRODUCTION, RULE_SETS, in_order

APPLIANCES = "fabric-manager-appliances"


def rules_asked(instance: Instance) -> RulesAsked:
    name = instance.network.rules or "free"
    return RulesAsked(
        name=name,
        in_force=[*in_order(instance.network.rules_in_force)],
        waived=[each for each in RULE_SETS[name] if each in instance.waived],
        gave_way={str(rule): key for rule, key in instance.gave_way.items()},
    )


def with_rules_judged(design: Design, installed: Inventory) -> Design:
    """A rule that was lifted has given way only if the design does break it."""
    asked = design.rule_set
    faults = faults_by_rule(
        lists_of(design, installed), in_order({*PRODUCTION, *asked.in_force, *asked.gave_way})
    )
    gave_way = {rule: key for rule, key in asked.gave_way.items() if faults[rule]}
    warnings = [
        f"The default rule {rule} gives way to your {key}, and is not held: {faults[rule][0]}."
        for rule, key in gave_way.items()
        if key != "network.side_networks"
    ]
    if sides := [rule for rule, key in gave_way.items() if key == "network.side_networks"]:
        rules = f"rules {joined(sides)} give" if sides[1:] else f"rule {sides[0]} gives"
        warnings.append(f"The {rules} way to your network.side_networks.")
    subnets = design.plant.subnets if design.plant else []
    if APPLIANCES in asked.in_force and any(each.runs_on != "appliance" for each in subnets):
        gave_way[APPLIANCES] = "size"  # its units are full, as the fabric's own warning says
    kept = {*asked.in_force, *asked.gave_way} - gave_way.keys()
    warnings += [
        f"This design breaks the rule {rule}, though it is in force: {faults[rule][0]}."
        for rule in in_order(kept)
        if faults[rule]
    ]
    return replace(
        design,
        rule_set=replace(asked, in_force=[*in_order(kept)], gave_way=gave_way),
        rules=[RuleResult(name=rule, held=not faults[rule]) for rule in PRODUCTION],
        warnings=[*design.warnings, *warnings],
    )
