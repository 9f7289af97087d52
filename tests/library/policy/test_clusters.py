import numpy as np
import pandas as pd
import pytest

from lowfold.errors import InvalidInput
from lowfold.policy.clusters.find import find_clusters
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles

EVEN = {"0": 0.5, "1": 0.5}


def sites(n_sites=30, size=20, seed=0, n_arms=2):
    """`place` has no telling name, and `k` is its number."""
    random = np.random.default_rng(seed)
    k = np.repeat(np.arange(n_sites), size)
    return pd.DataFrame(
        {
            "place": [f"s{i}" for i in k],
            "a": random.normal(size=len(k)),
            "sex": random.integers(2, size=len(k)),
            "arm": (random.permutation(n_sites) % n_arms)[k],
            "y": random.normal(size=n_sites)[k] + random.normal(size=len(k)),
        }
    )


def numbers(log):
    return pd.factorize(log.place)[0]


def draws(size, high=None, seed=1):
    random = np.random.default_rng(seed)
    return random.uniform(size=size) if high is None else random.integers(high, size=size)


def roles(*features, **fields):
    return LogRoles(("a", "sex", *features), "arm", "y", **fields)


def read(log, *features, **fields):
    return read_log(log, roles(*features, **fields))


def told(log):
    return " ".join(n.message for n in log.warnings if n.code == "clustered_assignment")


def n_groups(log):
    return log.data.groups.max() + 1


def found(log, *features, **fields):
    return find_clusters(log, roles(*features, **fields))


def as_site(log):
    return log.rename(columns={"place": "site"})


@pytest.mark.parametrize("propensity", [None, EVEN])
@pytest.mark.parametrize("features", [(), ("place",)])
def test_sites_become_the_groups_and_are_named_but_not_learnt_from(features, propensity):
    log = read(sites(), *features, propensity=propensity)
    assert (log.data.groups == numbers(sites())).all()
    assert '"place"' in told(log) and "30 clusters" in told(log)
    assert log.data.encoder.columns == ["a", "sex"]


@pytest.mark.parametrize(
    "log",
    [
        sites(10),
        sites(size=np.arange(2, 62, 2)),
        sites(300, 2),
        sites(n_arms=3),
        sites().assign(place=lambda t: 7 * numbers(t) + 100),
        sites().assign(a=lambda t: t.a.round(2)),
        sites().assign(arm=lambda t: t.arm ^ (draws(600) < 0.02)),
    ],
    ids=["few", "unequal", "pairs", "arms", "numbers", "rounded", "crossing"],
)
def test_clusters_are_found_whatever_their_form(log):
    assert (read(log, "place").data.groups == numbers(log)).all()


def test_a_stated_trial_is_clustered_though_a_tenth_cross_over():
    log = as_site(sites().assign(arm=lambda t: t.arm ^ (draws(600) < 0.1)))
    assert n_groups(read(log, "site", propensity=EVEN)) == 30


def test_sites_numbered_by_arm_are_known_by_their_name():
    log = sites().assign(arm=lambda t: (numbers(t) >= 15).astype(int), place=numbers)
    assert n_groups(read(log.rename(columns={"place": "ClinicID"}), "ClinicID")) == 30


def test_a_row_with_no_site_is_a_group_by_itself_and_one_with_no_action_is_left_out():
    log = sites()
    log.loc[:4, "place"], log.loc[595:, "arm"] = None, None
    assert n_groups(read(log, "place")) == 35


def test_doses_given_by_site_are_clustered():
    log = sites().assign(arm=lambda t: draws(30)[numbers(t)])
    assert n_groups(read(log, "place", continuous=True)) == 30


def test_a_sites_measurement_shows_it_and_stays_a_feature():
    log = sites().assign(place=lambda t: draws(30)[numbers(t)])
    assert n_groups(read(log, "place")) == 30 and "place" in read(log, "place").roles.features


def test_coarse_attributes_show_sites_together():
    log, names = sites(), ["size", "kind", "soil", "age"]
    log[names] = draws((30, 4), 4)[numbers(log)]
    groups = read(log.drop(columns="place"), *names).data.groups
    assert groups.max() >= 20 and (pd.Series(groups).groupby(log.place).nunique() == 1).all()


def test_a_flag_for_each_site_shows_them():
    flags = pd.get_dummies(sites().place, drop_first=True)
    log = read(sites().drop(columns="place").join(flags), *flags)
    assert n_groups(log) == 30 and log.roles.features == ("a", "sex")


@pytest.mark.parametrize(("hours", "least", "most"), [(24, 40, 40), (168, 40, 40), (2, 12, 40)])
def test_a_switchback_is_clustered_by_its_stretches_of_time(hours, least, most):
    log = sites(40)
    since = pd.to_timedelta(hours * (numbers(log) + draws(800)), "h")
    log = read(log.drop(columns="place").assign(at=pd.Timestamp("2024-01-01") + since))
    assert least <= n_groups(log) <= most and '"at"' in told(log)


@pytest.mark.parametrize("design", ["wedge", "crossover"])
def test_sites_that_change_arm_by_period_are_the_groups(design):
    log = sites(12, 60).assign(period=draws(720, 4))
    arm = log.period > numbers(log) % 3 if design == "wedge" else (log.period + log.arm) % 2
    log = read(log.assign(arm=arm.astype(int)), "place")
    assert n_groups(log) == 12 and '"period", add it' in told(log)


def test_the_level_of_assignment_is_chosen_among_nested_columns():
    log = sites().assign(region=lambda t: numbers(t) // 3, ward=lambda t: t.index // 5)
    by_site = read(log, "region", "place", "ward")
    assert n_groups(by_site) == 30 and by_site.roles.features == ("a", "sex", "region")
    assert n_groups(read(log.assign(arm=log.region % 2), "place")) == 10


@pytest.mark.parametrize(
    ("group", "count", "warned"),
    [
        (np.arange(600) // 20, 30, False),
        (np.arange(600) // 4, 30, True),
        (np.arange(600) // 40, 15, False),
        (draws(600, 100), 30, True),
    ],
    ids=["same", "finer", "coarser", "crossed"],
)
def test_a_given_group_is_joined_with_the_clusters(group, count, warned):
    log = read(sites().assign(g=group), group="g")
    assert n_groups(log) == count and bool(told(log)) == warned


def test_too_few_sites_fail_and_a_few_unnamed_levels_only_warn():
    with pytest.raises(InvalidInput, match=r'"site".*2 with one action') as raised:
        read(as_site(sites(4, 50)), "site", propensity=EVEN)
    assert raised.value.code == "too_few_groups"
    with pytest.raises(InvalidInput, match="2 with one action"):
        read(as_site(sites(4, 50)).assign(arm=lambda t: t.arm ^ (draws(200) < 0.04)))
    log = read(sites(4, 50))
    assert log.clusters is None and "`group`" in told(log)


def test_one_treated_site_fails_and_a_site_that_is_its_arm_warns():
    with pytest.raises(InvalidInput, match="3 clusters each"):
        read(as_site(sites().assign(arm=lambda t: (t.place == "s3").astype(int))))
    assert "only 2 levels" in told(read(as_site(sites(2, 100))))


def test_a_change_at_one_time_in_every_site_is_not_assigned_by_site():
    log = as_site(sites(12, 60)).assign(week=draws(720, 6))
    assert found(log.assign(arm=log.week > 2), "site", "week") is None


@pytest.mark.parametrize("nobody", [0, None])
def test_doctors_who_only_see_the_treated_are_no_clusters(nobody):
    log = sites().drop(columns="place").assign(arm=draws(600, 2))
    assert found(log.assign(doctor=np.where(log.arm, 1 + draws(600, 12, 2), nobody))) is None


@pytest.mark.parametrize(
    "column",
    [
        lambda t: t.index,
        lambda t: t.arm.map({0: "control", 1: "treated"}),
        lambda t: t.arm * (1 + draws(600, 12)),
        lambda t: (t.place + "x").where(t.arm == 1),
        lambda t: 20 * t.arm + draws(600, 20),
        lambda t: t.arm.astype(str) + t.sex.astype(str),
    ],
    ids=["id", "relabelled", "variants", "therapists", "threshold", "few levels"],
)
def test_a_feature_that_only_tells_the_action_is_no_cluster(column):
    log = sites().assign(other=column).drop(columns="place")
    assert found(log, "other") is None


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_cost_or_propensity_with_no_role_is_no_cluster(unit):
    log = sites().assign(arm=draws(600, 2))
    amounts = np.random.default_rng(0).permutation(60).reshape(30, 2)
    assert found(log.assign(cost=unit * amounts[numbers(log), log.arm])) is None
    assert found(sites().assign(place=numbers)).groups.nunique() == 30


def test_a_rule_on_two_features_is_no_cluster():
    log = sites().drop(columns="place").assign(u=draws(600, 5), v=draws(600, 5, seed=2))
    assert found(log.assign(arm=(log.u + log.v > 4).astype(int)), "u", "v") is None


def test_copies_of_rows_are_no_clusters():
    log = sites().assign(arm=draws(600, 2))
    assert found(pd.concat([log, log], ignore_index=True)) is None


def test_rows_drawn_one_by_one_at_stated_odds_are_no_clusters():
    explores = draws(600) < 0.03
    log = sites().assign(arm=lambda t: t.arm ^ explores, p=np.where(explores, 0.03, 0.97))
    assert found(log, "place", propensity="p") is None


def test_trials_within_sites_and_sites_that_differ_in_their_rates_are_not_clustered():
    for seed in range(20):
        log = as_site(sites(10 + 4 * seed, seed=seed)).assign(day=lambda t: t.index // 14)
        rates = draws(100, seed=seed)[log.index // 20]
        for arm in (log.index % 2, draws(len(log), 2, seed), draws(len(log), seed=99) < rates):
            assert found(log.assign(arm=arm), "site") is None


def test_a_large_log_is_screened_by_a_sample_and_grouped_whole():
    log = sites(15_000, 2)
    assert found(log).groups.nunique() == 15_000
    assert found(log.assign(arm=draws(30_000, 2))) is None
