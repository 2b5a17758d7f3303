"""The queueing formulas, against the replay and against what the search relies on."""

from dataclasses import replace

import numpy as np
import pytest

import fabricopt
from fabricopt.fleet.pools import PoolChoice
from fabricopt.problem import Problem
from fabricopt.replay.pools import group_of
from fabricopt.replay.trials import replay_load
from fabricopt.serving.layouts import launchable_layouts
from fabricopt.serving.pools import best_points, queued_points, replica_of
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.serving.layout import Layout
from fabricopt_models.tails.waits import queue_wait

UNEVEN = {"input_tokens": {"mean": 2000, "p99": 12000}, "output_tokens": {"mean": 200, "p99": 900}}
SLO = {"ttft_p99": "3 s", "tpot_p90": "30 ms"}
ROLES = "colocated", "prefill", "decode"


def job_and_links(model="llama-3.1-70b", **keys):
    workload = {"model": model, "requests_per_s": 40, "slo": SLO} | UNEVEN | keys
    problem = Problem.of(fabricopt.load({"workload": workload, "hardware": {"server": "hgx-b200"}}))
    (server,) = problem.servers
    return problem.jobs[0], problem.links(server, Profile.fastest_for(server))


def rates(job, links, role, picks=slice(None, None, 7)):
    layouts = list(launchable_layouts(job, role, links.server))[picks]
    return best_points(job, replica_of(job, links, layouts, role))[1]


def test_one_server_waits_as_pollaczek_and_khinchine_say():
    wait = queue_wait(np.array(0.8), 1, np.array(0.5))  # M/D/1, with a service time of 1 s
    assert wait.chance * wait.mean_s == pytest.approx(2)


def test_a_capacity_is_near_the_highest_load_of_the_replay():
    job, links = job_and_links(dtype="fp8")
    layout = Layout(2, 1, 1, 1, 1, overlap=False)
    limit, rate, _ = queued_points(job, replica_of(job, links, [layout], "colocated"), None)[:, 0]
    replicas = round(40 * 200 / rate)
    groups = [group_of(job, links, [PoolChoice("colocated", layout, int(limit), replicas)])]
    loads = (share * replicas * rate / 200 for share in (0.8, 1.25))
    met = [replay_load(job.workload, groups, load, count=4000).slo_met for load in loads]
    assert met == [True, False]


@pytest.mark.parametrize("role", ROLES)
def test_a_layout_has_one_capacity_in_any_company(role):
    job, links = job_and_links("gpt-oss-120b", prefix_reuse="60%")
    together = rates(job, links, role, slice(0, 300))
    assert together.any()
    for n in 0, 11, 150:
        assert rates(job, links, role, slice(n, n + 1))[0] == pytest.approx(together[n], rel=1e-12)


@pytest.mark.parametrize("role", ROLES)
def test_a_faster_fabric_a_looser_bound_or_a_larger_pool_is_never_worse(role):
    job, links = job_and_links("gpt-oss-120b")
    usual, profile = rates(job, links, role), links.profile
    slower = replace(profile, gbps_per_gpu=profile.gbps_per_gpu / 4)
    assert (rates(job, replace(links, profile=slower), role) <= usual).all()
    assert (rates(job.with_tighter_slos(1.5), links, role) <= usual).all()
    assert (rates(job_and_links("gpt-oss-120b", requests_per_s=4)[0], links, role) <= usual).all()


def test_only_a_wider_layout_lowers_the_floor_of_a_long_prompt():
    prompts = {"mean": 8000, "p99": 60000}
    job, links = job_and_links(dtype="fp8", input_tokens=prompts, slo={"ttft_p99": "4 s"})
    layouts = [Layout(tp, 1, 1, 1, 1, overlap=False) for tp in (1, 8)]
    narrow, wide = best_points(job, replica_of(job, links, layouts, "prefill"))[1]
    assert narrow == 0 < wide
