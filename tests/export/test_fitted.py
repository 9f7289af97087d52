"""Each kind of fitted model, in onnxruntime, against what the service answers."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from app.tables.frames import frame_of, table_of
from lowfold.distribution.columns import decode
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.rejection import RejectionSampler
from lowfold.distribution.row_filter import row_hashes
from lowfold.export.models import to_onnx
from lowfold.learners.feedforward import Feedforward
from lowfold.policy.model import PolicyModel
from lowfold.policy.nuisances.exclusions import Exclusions
from lowfold.policy.rule import Correction
from lowfold.storage import pack, unpack
from lowfold.synthetic.generator import Generator
from tests.export.runtime import Exported
from tests.library.construction.test_kinks import creased
from tests.tasks.jobs import records, run, served

QUICK = {"effort": "fast", "risk_curve": False}
FEATURES = ["u", "v", "w", "gappy", "when", "member", "shop", "ticket"]
LOG = {"task": "policy", "features": FEATURES, "reward": "y"}
SPECS = {
    "regression": {"task": "regression", "target": ["y", "dose"], "features": FEATURES},
    "classification": {"task": "classification", "target": "offer", "features": FEATURES},
    "only categories": {"task": "classification", "target": "member", "features": ["shop"]},
    "one number": {"task": "regression", "target": "y", "features": ["gappy"], "network": "atlas"},
    "policy": LOG | {"action": "offer", "max_share": {"広告": 0.3}, "costs": {"広告": 0.1}},
    "dose": LOG | {"action": "dose", "action_type": "continuous", "direction": "minimize"},
}


def exported_from(saved):
    return Exported(to_onnx(saved.description, saved.weights, saved.card.task, "id"))


def customers(n_rows, seed=0):
    random = np.random.default_rng(seed)
    u, v, w, noise = random.uniform(-1, 1, (4, n_rows))
    shown = random.uniform(size=n_rows) < 0.5 + 0.45 * u
    hours = pd.to_timedelta(random.integers(20_000, size=n_rows), unit="h")
    frame = pd.DataFrame({"u": u, "v": v.round(2), "w": w, "member": w > 0})
    return frame.assign(
        gappy=pd.Series(u + v).mask(noise > 0.7),
        when=pd.Series(pd.Timestamp("2021-01-01") + hours).mask(noise < -0.9),
        shop=pd.Series(random.choice(["north", "東京", "<b>"], n_rows)).mask(w < -0.8),
        ticket=random.choice([1, 6, 24], n_rows),
        offer=np.where(shown, "広告", "none"),
        dose=random.uniform(size=n_rows),
        y=np.sin(3 * u) + shown * v + 0.1 * (1 + w) * noise,
    )


def awkward(frame):
    """Add empty, infinite and wild numbers, a level that training never saw, and empty rows."""
    numbers = frame.select_dtypes("float").columns
    frame.loc[0, numbers] = np.nan
    frame.loc[1:4, numbers[0]] = [np.nan, np.inf, -1e300, 50.0]
    frame.loc[5:6, "shop"] = "moon"
    frame = frame.astype({"member": "boolean", "ticket": "Int64"} if "member" in frame else {})
    frame.loc[7, :], frame.loc[8, frame.columns[2:]] = None, None
    return frame_of(table_of(frame))


def assert_agrees(outcome, frame):
    exported, answers = exported_from(outcome.model), records(served(outcome), frame)
    outputs = exported.predict(frame)
    if exported.about["categories"]:
        assert np.flatnonzero(outputs.pop("unseen_category")).tolist() == [5, 6]
    for answer in answers:
        if effects := answer.pop("effects", None):
            for part, suffix in (("estimate", ""), ("lower", "_lower"), ("upper", "_upper")):
                answer[f"effects{suffix}"] = [effect[part] for effect in effects.values()]
    assert outputs.keys() == answers[0].keys()
    for name, values in outputs.items():
        expected = [answer[name] for answer in answers]
        if isinstance(expected[0], dict):
            expected = [list(keyed.values()) for keyed in expected]
        if values.dtype == float:
            expected = np.array(expected, float).reshape(values.shape)
            np.testing.assert_allclose(values, expected, 1e-8, 1e-8)
        else:
            assert values.tolist() == expected
    for n_rows in (0, 1):
        few = exported.predict(frame[7 : 7 + n_rows])
        assert all(few[name].shape == (n_rows, *outputs[name].shape[1:]) for name in outputs)


def changed(outcome, kind, change):
    description, weights = pack(
        change(unpack(kind, outcome.model.description, outcome.model.weights))
    )
    return replace(outcome, model=replace(outcome.model, description=description, weights=weights))


def corrected(model):
    """Give a policy the correction that it keeps only when that gains, and a dither that shows."""
    transform, n_actions = model.rule.rewards.components[0].transform, len(model.rule.offsets)
    network = Feedforward(
        (torch.eye(len(transform.mean), n_actions)[None],), (torch.zeros(1, 1, n_actions),)
    )
    return replace(
        model, rule=replace(model.rule, correction=Correction(transform, network), dither=1.0)
    )


def with_a_border(model):
    """Shut the first action on about half of the rows."""
    logging, first = model.rule.logging, torch.eye(len(model.rule.offsets))[:1]
    exclusions = Exclusions((0,), -torch.ones(1), torch.tensor([0.01]), first)
    return replace(model, rule=replace(model.rule, logging=replace(logging, exclusions=exclusions)))


def with_thin_support(model, extrapolates):
    """Leave each row only its likeliest action as supported, and cap the first at nothing."""
    rule = model.rule
    logging = replace(rule.logging, floors=torch.ones_like(rule.logging.floors))
    offsets = torch.cat([torch.tensor([-torch.inf]), rule.offsets[1:]])
    return replace(
        model, rule=replace(rule, logging=logging, offsets=offsets, extrapolates=extrapolates)
    )


@pytest.mark.parametrize("name", SPECS)
def test_a_graph_predicts_what_the_service_does(name):
    outcome, fresh = run(customers(320), **SPECS[name], **QUICK), awkward(customers(200, seed=1))
    assert_agrees(outcome, fresh)
    if SPECS[name]["task"] == "policy":
        assert_agrees(changed(outcome, PolicyModel, corrected), fresh)
        assert_agrees(changed(outcome, PolicyModel, with_a_border), fresh)
        for extrapolates in (False, True):
            change = partial(with_thin_support, extrapolates=extrapolates)
            assert_agrees(changed(outcome, PolicyModel, change), fresh)


def test_a_constructions_graph_predicts_what_the_service_does():
    roll = Generator("swiss_roll", 6, noise=0.0)
    outcome = run(
        roll.draw(800, 0).frame, task="construction", target="target", epsilon=0.1, **QUICK
    )
    assert_agrees(outcome, awkward(roll.draw(200, 1).frame))


def test_a_constructed_convresnets_graph_follows_its_kinks():
    spec = {"task": "construction", "target": "target", "epsilon": 0.01, "network": "convresnet"}
    outcome = run(creased(3000), **spec, **QUICK)
    assert b"polynomials.kinks" in outcome.model.weights
    assert_agrees(outcome, awkward(creased(200, 1)))


def replayed(exported, model, seed):
    """Return the service's first block of rows, and the graph's for the same draws."""
    n_draws = model.block_size()
    rows = model.draw(n_draws, np.random.default_rng([seed, 0]))
    random, generator = np.random.default_rng([seed, 0]), model.generator
    normal, uniform = (np.zeros((n_draws, exported.widths[name])) for name in ("normal", "uniform"))
    n_latent = len(generator.space.spreads)
    normal[:, :n_latent] = random.standard_normal((n_draws, n_latent), np.float32)
    if generator.rejection:
        uniform[:, 0] = random.random(n_draws, np.float32)
    kept = exported.run(normal=normal, uniform=uniform)["kept"]
    normal[kept, n_latent:] = random.standard_normal(normal[kept, n_latent:].shape, np.float32)
    for i, name in enumerate(exported.about["numbers"], start=1):
        column = next(column for column in model.columns if column.name == name)
        if column.gap_source is None and column.gap_level < 1:
            uniform[kept, i] = random.random(kept.sum())
    return rows, {"normal": normal, "uniform": uniform}


def nudged(model, n_draws, seed, count=48):
    """Yield the service's first block, decoded each time with other rounding errors.

    The network's outputs move by more than single precision's error. A date's phases move by a few
    milliseconds, which settles an exact tie between two dates one way or the other.
    """
    random, signs = np.random.default_rng([seed, 0]), np.random.default_rng(0)
    outputs = model.generator(n_draws, random).double()

    def moved(column):
        if not getattr(column, "phases", ()):
            return column
        phases = [replace(p, start=p.start + signs.choice([-1e-8, 1e-8])) for p in column.phases]
        return replace(column, phases=tuple(phases))

    for _ in range(count):
        errors = torch.from_numpy(signs.choice([-1e-4, 1e-4], outputs.shape))
        yield decode(tuple(map(moved, model.columns)), outputs + errors, deepcopy(random))


def with_rejection(model):
    """A table with categories gets no rejection sampler, so give it one of two cells."""
    centres = torch.tensor([[1.0, 0, 0, 0], [-1.0, 0, 0, 0]])
    rejection = RejectionSampler(
        centres, torch.tensor([2.0, 4.0]), torch.tensor([[1.0, 0.5], [0.8, 0.3]])
    )
    generator = replace(model.generator, rejection=rejection)
    return replace(model, generator=generator, withheld=model.withheld[:0], filter=None)


@pytest.fixture(scope="module")
def generator():
    days = pd.to_timedelta(np.random.default_rng(1).integers(150, size=400), unit="D")
    frame = customers(400).assign(due=pd.Timestamp("2024-03-01") + days)
    frame["gappy"] **= 3  # Or a rule would take it out of the generator.
    frame["member"] = np.roll(frame["member"], 1)  # Likewise.
    fitted = run(frame, task="distribution", latent_dim=4, **QUICK)
    outcome = changed(fitted, DistributionModel, with_rejection)
    model = unpack(DistributionModel, outcome.model.description, outcome.model.weights)
    assert [len(c.phases) for c in model.columns if c.name in ("when", "due")] == [2, 1]
    return outcome, model, exported_from(outcome.model)


def test_every_cell_of_a_generators_graph_is_the_services_but_for_rounding(generator):
    _, model, exported = generator
    rows, draws = replayed(exported, model, seed=3)
    outputs = exported.run(**draws)
    kept = outputs["kept"]
    assert kept.sum() == len(rows) < len(kept)
    numbers, categories = outputs["numbers"][kept], outputs["categories"][kept]
    versions = [exported.cells(frame) for frame in (rows, *nudged(model, len(kept), seed=3))]
    near = {kind: np.stack([cells[kind] for cells in versions]) for kind in versions[0]}

    assert (near["categories"] == categories).any(0).all()
    equal = np.isclose(near["numbers"], numbers, 0, 1e-9, equal_nan=True).any(0)
    between = (near["numbers"] <= numbers).any(0) & (numbers <= near["numbers"]).any(0)
    is_date = np.isin(exported.about["numbers"], exported.about["dates"])
    assert (equal | (between & ~is_date)).all()

    gaps = np.nanmax(abs(numbers - near["numbers"][0]), axis=0)
    steps = {"v": 0.01, "member": 1, "ticket": 18, "when": 7, "due": 7}
    assert (gaps <= [steps.get(name, 0) + 1e-3 for name in exported.about["numbers"]]).all()


def test_a_graph_gives_the_services_smooth_noise():
    walks = np.random.default_rng(0).normal(size=(60, 90)).cumsum(1)
    frame = pd.DataFrame(walks[:, 8:] - walks[:, :-8]).add_prefix("x")
    saved = run(frame, task="distribution", training="transport", **QUICK).model
    exported = exported_from(saved)
    model = unpack(DistributionModel, saved.description, saved.weights)
    assert model.generator.space.turns is not None
    rows, draws = replayed(exported, model, seed=3)
    outputs = exported.run(**draws)
    np.testing.assert_allclose(outputs["numbers"][outputs["kept"]], rows, atol=1e-2)


def test_an_adversarial_generators_graph_gives_the_services_rows():
    frame = Generator("banana", 4).draw(100).frame
    outcome = run(frame, task="distribution", training="adversarial", **QUICK)
    assert outcome.result.training == "adversarial"
    exported = exported_from(outcome.model)
    model = unpack(DistributionModel, outcome.model.description, outcome.model.weights)
    rows, draws = replayed(exported, model, seed=3)
    outputs = exported.run(**draws)
    np.testing.assert_allclose(outputs["numbers"][outputs["kept"]], rows, atol=1e-3)


def test_a_generators_graph_withholds_real_rows(generator):
    outcome, model, exported = generator
    draws = replayed(exported, model, seed=3)[1]
    outputs = exported.run(**draws)
    kept = outputs["kept"]
    real = pd.DataFrame(outputs["numbers"][kept][:50], columns=exported.about["numbers"])
    real[exported.about["categories"]] = outputs["categories"][kept][:50]
    for name in exported.about["dates"]:
        real[name] = pd.to_datetime((real[name] * 86_400).round(), unit="s")
    withheld = torch.from_numpy(row_hashes(real.replace("", None)))
    guarded = changed(outcome, DistributionModel, lambda m: replace(m, withheld=withheld))
    still_kept = exported_from(guarded.model).run(**draws)["kept"]
    assert np.array_equal(np.flatnonzero(still_kept), np.flatnonzero(kept)[50:])
