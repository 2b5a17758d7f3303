"""The rows of the saved program decide: without those that bind, SCIP finds a cheaper design."""

import re

import pyscipopt
import pytest

import fabricopt

CASES = {
    "tpot": ("least-cost-serving", {}),
    "ttft": (
        "least-cost-serving",
        {"workload.slo.ttft": "300 ms", "workload.disaggregated": False},
    ),
    "memory": ("least-cost-serving", {"workload.slo": None, "workload.output_tokens": 8000}),
    "non_blocking": ("network-only", {}),
    "leaf_radix": ("network-only", {}),
    "spine_radix": ("network-only", {}),
    "core_radix": ("network-only", {"size.gpus": 4096}),
}


def least_cost(path, without):
    scip = pyscipopt.Model()
    scip.hideOutput()
    scip.readProblem(str(path))
    for row in scip.getConss():
        if without and re.match(rf"c_._{without}\(", row.name):
            scip.delCons(row)
    scip.optimize()
    assert scip.getStatus() == "optimal"
    return scip.getObjVal()


OVERSUBSCRIBED = "network-only", {"size.gpus": 768, "network.max_oversubscription": "3:1"}


@pytest.mark.parametrize(("rows", "case"), [*CASES.items(), ("non_blocking", OVERSUBSCRIBED)])
def test_a_design_is_cheaper_without_the_rows_that_bind(rows, case, tmp_path):
    path = tmp_path / "model.lp"
    design = fabricopt.solve(fabricopt.load(*case), top=0, write_model=path)
    assert any(rows in each.name and each.binding for each in design.constraints)
    assert least_cost(path, rows) < least_cost(path, None) * (1 - 1e-6)
