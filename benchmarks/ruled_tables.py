"""Tables with planted rules, and checks of those rules that share no code with the search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

Check = Callable[[pd.DataFrame, pd.DataFrame], pd.Series]
"""Flags the rows that keep a rule, given them and the real ones."""
DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class RuledTable:
    frame: pd.DataFrame
    checks: dict[str, Check]

    def broken(self, rows: pd.DataFrame) -> dict[str, float]:
        """Return the share of rows that break each rule. An empty cell breaks no formula."""
        numbers = [name for name in rows if rows[name].dtype.kind in "fiub"]
        rows = rows.astype(dict.fromkeys(numbers, float))
        return {
            rule: float(1 - check(rows, self.frame).mean()) for rule, check in self.checks.items()
        }


def near(*differences: str, within: float = 1e-6) -> dict[str, Check]:
    return {d: lambda rows, _, d=d: ~(rows.eval(d).abs() > within) for d in differences}


def never(*conditions: str) -> dict[str, Check]:
    return {f"never {c}": lambda rows, _, c=c: ~rows.eval(c, engine="python") for c in conditions}


def real_combination(*names: str) -> dict[str, Check]:
    def check(rows: pd.DataFrame, real: pd.DataFrame) -> pd.Series:
        known = set(real[list(names)].itertuples(index=False))
        cells = rows[list(names)]
        return cells.isna().any(axis=1) | np.array(
            [r in known for r in cells.itertuples(index=False)]
        )

    return {f"a real {' and '.join(names)}": check}


def random_dates(random: np.random.Generator, n_rows: int, unit: str = "D") -> pd.Series:
    span = 900 * DAY // pd.Timedelta(1, unit)
    offsets = pd.to_timedelta(random.integers(span, size=n_rows), unit)
    return pd.Series(pd.Timestamp("2021-03-01") + offsets).dt.as_unit("us")


def stays(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Each guest has several rows."""
    guest = random.integers(n_rows // 6, size=n_rows)
    district = random.integers(60, size=n_rows)[guest]
    nights = 1 + random.poisson(3, n_rows)
    bed, meals = (
        (nights * random.gamma(9, 11, n_rows)).round(2),
        random.gamma(2, 25, n_rows).round(2),
    )
    frame = pd.DataFrame(
        {
            "email": [f"guest{i}@example.org" for i in guest],
            "phone": 4_440_000_000 + random.choice(10**7, n_rows, replace=False)[guest],
            "postcode": random.choice(np.arange(10_000, 100_000), 60, replace=False)[district],
            "town": [f"town {i // 3}" for i in district],
            "county": [f"county {i // 12}" for i in district],
            "arrived": (arrived := random_dates(random, n_rows)),
            "nights": nights,
            "left": arrived + nights * DAY,
            "bed": bed,
            "meals": meals,
            "bill": (bed + meals).round(2),
        }
    )
    checks = near("bill - bed - meals") | real_combination("postcode", "town", "county")
    checks["left = arrived + nights"] = lambda r, _: (r.left - r.arrived) / DAY == r.nights
    return RuledTable(frame, checks)


def invoices(random: np.random.Generator, n_rows: int) -> RuledTable:
    """A lookup feeds a product, which feeds a chain of sums, one of them rounded."""
    item, quantity = random.integers(20, size=n_rows), 1 + random.poisson(4, n_rows)
    price = random.uniform(2, 90, 20).round(2)[item]
    goods = (price * quantity).round(2)
    discount = (goods * random.uniform(0, 0.3, n_rows) * (random.random(n_rows) < 0.4)).round(2)
    tax = ((goods - discount) * 0.19).round(2)
    frame = pd.DataFrame({"due": (goods - discount + tax).round(2), "tax": tax}).assign(
        item=[f"item {i}" for i in item],
        price=price,
        quantity=quantity,
        goods=goods,
        discount=discount,
        net=(goods - discount).round(2),
    )
    checks = near("goods - price * quantity", "net - goods + discount", "due - net - tax")
    checks |= near("tax - 0.19 * net", within=0.00501) | real_combination("item", "price")
    return RuledTable(frame, checks | never("discount < 0", "net < 0"))


def units(random: np.random.Generator, n_rows: int) -> RuledTable:
    celsius, kilos = random.normal(12, 8, n_rows).round(1), random.normal(75, 12, n_rows).round(1)
    metres, hours = random.normal(1.7, 0.1, n_rows).round(2), random.integers(1, 40, n_rows)
    frame = pd.DataFrame({"fahrenheit": (celsius * 1.8 + 32).round(1), "celsius": celsius}).assign(
        kilos=kilos,
        pounds=(kilos / 0.45359237).round(2),
        metres=metres,
        bmi=(kilos / metres**2).round(1),
        hours=hours,
        minutes=60 * hours,
        copy=celsius,
    )
    checks = near("minutes - 60 * hours", "copy - celsius")
    checks |= near("fahrenheit - 1.8 * celsius - 32", "bmi - kilos / metres ** 2", within=0.0501)
    return RuledTable(frame, checks | near("pounds - kilos / 0.45359237", within=0.006))


def shares(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Each share was rounded on its own, so the real ones add to about 100."""
    parts = (100 * random.dirichlet([0.6, 1, 2, 4, 8], n_rows)).round(1)
    frame = pd.DataFrame(parts, columns=list("abcde"))
    checks = near("a + b + c + d + e - 100", within=0.251)
    return RuledTable(frame, checks | never(*(f"{name} < 0" for name in frame)))


def prices(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Chains of orders, with ties."""
    ends = (random.lognormal(4, 0.4, (n_rows, 1)) + random.normal(0, 0.8, (n_rows, 2))).round(2)
    beyond = (random.exponential(0.5, (2, n_rows)) * (random.random((2, n_rows)) < 0.75)).round(2)
    frame = pd.DataFrame(ends, columns=["open", "close"]).assign(
        low=(ends.min(1) - beyond[0]).round(2),
        high=(ends.max(1) + beyond[1]).round(2),
        volume=random.integers(1000, 90_000, n_rows),
    )
    return RuledTable(frame, never("low > open", "low > close", "open > high", "close > high"))


def parcels(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Dates in order, of which the later are empty until they happen."""
    ordered, stage = (
        random_dates(random, n_rows, "min"),
        random.choice(3, n_rows, p=[0.15, 0.2, 0.65]),
    )
    sent = ordered + pd.to_timedelta(random.integers(5, 4000, n_rows), "min")
    hours = random.integers(4, 120, n_rows)
    frame = pd.DataFrame({"status": np.array(["new", "sent", "arrived"])[stage]}).assign(
        ordered=ordered,
        sent=sent.where(stage > 0),
        carrier=pd.Series(random.choice(["van", "rail", "air"], n_rows)).where(stage > 0),
        hours=pd.Series(hours).where(stage > 1).astype("Int64"),
        arrived=(sent + pd.to_timedelta(hours, "h")).where(stage > 1),
    )
    checks = never("ordered >= sent", "sent.isna() != carrier.isna()")
    checks |= never("sent.isna() != status.isin(['new'])", "hours.isna() != arrived.isna()")
    checks |= never("arrived.isna() == status.isin(['arrived'])")
    checks["arrived = sent + hours"] = lambda r, _: (
        ~(((r.arrived - r.sent) / DAY * 24 - r.hours).abs() > 1e-6)
    )
    return RuledTable(frame, checks)


def dummies(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Integer flags side by side, and booleans, less a level, among other columns."""
    colour = random.choice(4, n_rows, p=[0.5, 0.3, 0.15, 0.05])
    plan = random.integers(4, size=n_rows)
    frame = pd.DataFrame(np.eye(4, dtype=int)[colour], columns=["red", "blue", "teal", "pink"])
    frame = frame.assign(
        gold=plan == 1,
        member=random.random(n_rows) < 0.4,
        silver=plan == 2,
        spend=random.gamma(2 + colour + plan, 10).round(2),
        bronze=plan == 3,
    )
    return RuledTable(
        frame, near("red + blue + teal + pink - 1") | never("gold + silver + bronze > 1")
    )


def forms(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Cells that are empty together, in turn, by implication, and as zeros in a sum."""
    has_partner, by_card, has_car, is_lost, is_tipped = random.random((5, n_rows)) < 0.6

    def amounts(where: np.ndarray) -> pd.Series:
        return pd.Series(random.gamma(3, 20, n_rows).round(2)).where(where)

    frame = pd.DataFrame({"partner_pay": amounts(has_partner)}).assign(
        partner_job=pd.Series(random.choice(["clerk", "cook"], n_rows)).where(has_partner),
        card=amounts(by_card),
        cash=amounts(~by_card),
        car=amounts(has_car),
        second_car=amounts(has_car & (random.random(n_rows) < 0.4)),
        fare=(fare := amounts(np.ones(n_rows, bool))),
        tip=(tip := amounts(is_tipped)),
        paid=(fare + tip.fillna(0)).round(2).where(is_lost | (random.random(n_rows) < 0.8)),
    )
    checks = never("partner_pay.isna() != partner_job.isna()", "card.isna() == cash.isna()")
    checks |= never("car.isna() & second_car.notna()") | near("paid - fare - tip.fillna(0)")
    return RuledTable(frame, checks)


def postcodes(random: np.random.Generator, n_rows: int) -> RuledTable:
    """A code for every four rows, as a number, and one for every five as text."""
    codes = random.choice(np.arange(10_000, 100_000), min(n_rows // 4, 40_000), replace=False)
    at, shop = random.integers(len(codes), size=n_rows), random.integers(n_rows // 5, size=n_rows)
    frame = pd.DataFrame({"zip": codes[at], "state": [f"state {i % 7}" for i in at]}).assign(
        shop=[f"shop {i}" for i in shop],
        branch=random.choice(np.arange(1000, 10_000), 150, replace=False)[at * shop % 150],
        rent=random.normal(900 + 60 * (at % 7), 40).round(),
    )
    return RuledTable(frame, real_combination("zip", "state") | real_combination("branch"))


def rides(random: np.random.Generator, n_rows: int) -> RuledTable:
    """Several columns are parts of one time, one is a band, and flags are words."""

    def parts(times: pd.Series) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "date": times.dt.normalize(),
                "month": times.dt.month,
                "quarter": "Q" + times.dt.quarter.astype(str),
                "weekday": times.dt.day_name(),
                "is_weekend": times.dt.day_of_week > 4,
                "hour": times.dt.hour,
            }
        )

    frame = parts(started := random_dates(random, n_rows, "min"))
    checks: dict[str, Check] = {
        name: lambda rows, _, name=name: rows[name] == parts(rows.started)[name] for name in frame
    }
    km = random.gamma(2, 3, n_rows).round(2)
    frame = frame.assign(started=started, km=km, length=np.where(km < 5, "short", "long"))
    modes = pd.get_dummies(random.choice(["bike", "scooter", "moped"], n_rows))
    checks["one mode"] = lambda rows, _: (rows[list(modes)] == "yes").sum(axis=1) == 1
    checks |= never("(km < 5) != (length == 'short')")
    return RuledTable(frame.join(modes.map(lambda is_set: "yes" if is_set else "no")), checks)


TABLES: dict[str, Callable[[np.random.Generator, int], RuledTable]] = {
    table.__name__: table
    for table in (stays, invoices, units, shares, prices, parcels, dummies, forms, postcodes, rides)
}


def independent(random: np.random.Generator, n_rows: int, n_columns: int) -> pd.DataFrame:
    """Return columns of many sorts that keep no rule."""
    sorts = [
        lambda: random.normal(random.normal(0, 2), random.lognormal(), n_rows),
        lambda: random.lognormal(random.normal(2), 1, n_rows).round(2),
        lambda: random.poisson(random.lognormal(), n_rows),
        lambda: random.integers(1, 6, n_rows),
        lambda: random.random(n_rows) < random.uniform(0.05, 0.5),
        lambda: random.choice(list("abcdefghijkl")[: random.integers(2, 13)], n_rows),
        lambda: random_dates(random, n_rows) + random.integers(700) * DAY,
    ]
    columns = {f"x{j}": pd.Series(sorts[random.integers(7)]()) for j in range(n_columns)}
    gaps = {name: random.random(n_rows) < 0.2 for name in list(columns)[::10]}
    gappy = {name: columns[name].convert_dtypes().mask(empty) for name, empty in gaps.items()}
    return pd.DataFrame(columns | gappy)


def planted(random: np.random.Generator, n_rows: int, n_columns: int) -> RuledTable:
    """Return a sum, an order and a one-hot group, scattered among ordinary numbers."""
    columns = {f"x{j}": random.normal(50, 10, n_rows).round(2) for j in range(n_columns)}
    a, b, total, low, high, *flags = random.choice(list(columns), 8, replace=False)
    columns[b] = random.gamma(2, 2, n_rows).round(2)
    columns[total] = (columns[a] + columns[b]).round(2)
    columns[high] = (columns[low] + random.exponential(3, n_rows)).round(2)
    columns |= dict(
        zip(flags, np.eye(3, dtype=int)[:, random.integers(3, size=n_rows)], strict=True)
    )
    checks = near(f"{total} - {a} - {b}", f"{' + '.join(flags)} - 1") | never(f"{low} > {high}")
    return RuledTable(pd.DataFrame(columns), checks)
