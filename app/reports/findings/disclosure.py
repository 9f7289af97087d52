"""What a distribution job's rows give away, in words that go no further than its intervals."""

from collections.abc import Iterator

from app.reports.finished import Finished
from app.reports.schemas import FindingsTable
from app.reports.wording import above, below, capital, count, interval, number, percent, quoted
from app.tasks.distribution.schemas import DistributionResult, DistributionSpec
from lowfold.distribution.disclosure.control import BesideControl
from lowfold.distribution.disclosure.inference import ColumnInference
from lowfold.distribution.disclosure.measure import Disclosure

DistributionJob = Finished[DistributionSpec, DistributionResult]

WARNINGS = {"near_copies", "membership_disclosed", "attribute_disclosed", "real_attributes"}
MOST_GUESSES = 3
RULED_OUT = 0.65
"""A membership test whose interval reaches this AUC has too few persons to tell."""


def unit(job: DistributionJob) -> str:
    """Return the word for what was held out whole."""
    measured = job.result.disclosure
    if job.spec.group:
        return "group"
    return "row" if measured is None or measured.n_held_out == job.result.n_test else "person"


def verdict(job: DistributionJob) -> str:
    return " ".join([_excess(job), *_chance_matches(job)])


def _excess(job: DistributionJob) -> str:
    """Say what comes of having been learnt from."""
    measured, signs = job.result.disclosure, "; ".join(_signs(job))
    if WARNINGS & job.warning_codes:
        signs = signs or "see the warnings"
        return f"They give away part of the table, so they are not anonymous: {signs}."
    if signs:
        return f"They may give away a little of the table, so share them with care: {signs}."
    if measured is None:
        return (
            "This job ran before membership and inference were tested, and its rows may hold real "
            "identifiers. Run it again before you share them."
        )
    auc, held_out = measured.membership_auc, count(measured.n_held_out, f"held-out {unit(job)}")
    if not below(auc, RULED_OUT):
        return (
            f"With {held_out}, there are too few to tell what the generated rows give away: a "
            f"membership test scores {interval(auc)}, where 0.5 is guessing. Share them with care."
        )
    return (
        f"Three kinds of test did not find that they tell more of training {unit(job)}s than of "
        f"{held_out}, though a membership test's AUC may be as high as {number(auc.upper or 0, -2)}"
        ", where 0.5 is guessing. Other attacks may do better, so this is no guarantee of privacy."
    )


def _signs(job: DistributionJob) -> Iterator[str]:
    """Yield a clause for each measure whose interval is wholly above chance."""
    result, person = job.result, unit(job)
    if above(result.copied_share, 0.5):
        share = percent(result.copied_share.estimate)
        yield f"{share} lie nearer training rows than fresh ones, where 50% is right"
    if (measured := result.disclosure) is None:
        return
    if above(measured.membership_auc, 0.5):
        auc = interval(measured.membership_auc)
        yield f"a test of which {person}s were learnt from scores {auc}, where 0.5 is guessing"
    for what, shares in _shares(measured, measured.inference[:1]):
        if above(shares.excess, 0):
            yield (
                f"{what} for {percent(shares.training)} of training {person}s, against "
                f"{percent(shares.held_out)} of held-out ones"
            )


def _chance_matches(job: DistributionJob) -> Iterator[str]:
    """Own up to real values that come back, even where held-out persons' do as often."""
    if (measured := job.result.disclosure) is None:
        return
    matches = {
        "real ones": measured.exact_matches,
        "real ones in the fixed columns": measured.fixed_matches,
    }
    for what, shares in matches.items():
        if shares and shares.training and not above(shares.excess, 0):
            yield (
                f"Some generated rows equal {what}: this happens to "
                f"{percent(shares.training)} of training {unit(job)}s, and by chance "
                f"{percent(shares.held_out)} of held-out ones."
            )


def _shares(
    measured: Disclosure, guesses: list[ColumnInference]
) -> Iterator[tuple[str, BesideControl]]:
    yield "an exact copy is generated", measured.exact_matches
    if measured.fixed_matches:
        yield "the fixed columns come back together", measured.fixed_matches
    yield "a near copy is generated", measured.near_copies
    for guess in guesses:
        known = "fixed" if guess.known == "fixed" else "other"
        yield f"{quoted(guess.column)} is guessed right from the {known} columns", guess.right


def tables(job: DistributionJob) -> Iterator[FindingsTable]:
    if (measured := job.result.disclosure) is None:
        return
    person = unit(job)
    yield FindingsTable(
        name="disclosure",
        title="What the generated rows give away",
        caption=f"{count(measured.n_generated, 'generated row')} were searched for "
        f"{count(measured.n_training, f'training {person}')}, and for {measured.n_held_out:,} that "
        "the generator never saw. Only the difference comes of having been learnt from. The "
        "guesses shown are those that gained most surely.",
        headings=["How often", f"Training {person}s", f"Held-out {person}s", "Difference"],
        rows=[
            [
                capital(what),
                percent(shares.training),
                percent(shares.held_out),
                interval(shares.excess, share=True),
            ]
            for what, shares in _shares(measured, measured.inference[:MOST_GUESSES])
        ],
    )
