"""Columns that identify, and columns that only look as if they might."""

import uuid

import numpy as np
import pandas as pd

WORDS = """Anna James Maria Tobias Ilse Ravi Noor Hugo Wanda Cyrus Edith Milo Zofia Omar Greta
Ash Birch Cole Dun Elm Fair Glen Holt Iver Kirk Lang Moss North Oak Pen Red
ford ley wood ton by well more wick field ham stone dale"""
GIVEN, STEMS, ENDS = map(str.split, WORDS.splitlines())


def identifying(n, seed=0):
    """Return each kind's cells for so many persons, and a pattern that made-up ones must fit."""
    random = np.random.default_rng(seed)

    def digits(length):
        return [str(k) for k in random.integers(10 ** (length - 1), 10**length, n)]

    def joined(*choices, by=""):
        return [
            by.join(parts) for parts in zip(*(random.choice(c, n) for c in choices), strict=True)
        ]

    family = joined(STEMS, ENDS)
    names = [f"{random.choice(GIVEN)} {name}" for name in family]
    phones = [str(k) for k in random.integers(2_012_000_000, 9_899_999_999, n)]
    ip = random.integers(11, 224, (n, 4))
    return {
        "numbered email": ([f"person{i}@example.com" for i in range(n)], r"person\d+@example\.com"),
        "email": (
            [
                f"{name.lower().replace(' ', '.')}@{random.choice(STEMS).lower()}.org"
                for name in names
            ],
            r"[a-z]+\.[a-z]+@example\.com",
        ),
        "whole phone": (list(map(int, phones)), r"555\d{7}"),
        "phone with gaps": (
            [float(phone) if i % 5 else np.nan for i, phone in enumerate(phones)],
            r"555\d{7}\.0",
        ),
        "phone in two styles": (
            [
                f"({p[:3]}) {p[3:6]}-{p[6:]}" if i % 2 else f"+1 {p[:3]}.{p[3:6]}.{p[6:]}"
                for i, p in enumerate(phones)
            ],
            r"\(555\) \d{3}-\d{4}|\+1 555\.\d{3}\.\d{4}",
        ),
        "foreign phone": ([f"+44 7{p[:3]} {p[3:9]}" for p in phones], r"\+44 00\d\d \d{6}"),
        "name": (names, r"[A-Z][a-z]+ [A-Z][a-z]+"),
        "cyrillic name": (
            joined(
                ["Иван ", "Пётр ", "Глеб ", "Юрий "],
                ["Бел", "Чер", "Крас", "Зим"],
                list("кнт"),
                ["ов", "ев"],
            ),
            r"[А-Я][а-я]+ [А-Я][а-я]+",
        ),
        "chinese name": (
            joined(
                list("王李张刘陈欧夏"), list("伟芳娜敏静丽强磊军洋"), list("勇艳杰娟涛明超秀霞平")
            ),
            r"[\u4e00-\u9fff]{3}",
        ),
        "address": (
            [
                f"{random.integers(1, 999)} {name} {random.choice(['Street', 'Road'])}"
                for name in family
            ],
            r"\d+ [A-Z][a-z]+ (Street|Road)",
        ),
        "ssn": ([f"{d[:3]}-{d[3:5]}-{d[5:]}" for d in digits(9)], r"666-\d\d-\d{4}"),
        "iban": ([f"DE{a}{b}" for a, b in zip(digits(10), digits(10), strict=True)], r"DE\d{20}"),
        "card": ([int("4" + d) for d in digits(15)], r"4\d{15}"),
        "spaced card": (
            [f"{d[:4]} {d[4:8]} {d[8:12]} {d[12:]}" for d in digits(16)],
            r"\d{4}( \d{4}){3}",
        ),
        "account": (list(map(int, digits(8))), r"\d{8}"),
        "round account": ([10**9 + 1 + i for i in range(n)], r"\d{10}"),
        "padded account": ([f"{i:010d}" for i in range(n)], r"\d{10}"),
        "email or phone": (
            [f"u{i}@mail.org" if i % 2 else f"+1{phone}" for i, phone in enumerate(phones)],
            r"u\d+@example\.com|\+1555\d{7}",
        ),
        "padded code": ([f"P{i:06d}" for i in range(1, n + 1)], r"P\d{6}"),
        "uuid": (
            [str(uuid.UUID(bytes=random.bytes(16), version=4)) for _ in range(n)],
            r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}",
        ),
        "ip": ([".".join(map(str, parts)) for parts in ip], r"10(\.1?\d\d){3}"),
        "url": (
            [f"https://social.test/u/{name.lower()}{i}" for i, name in enumerate(family)],
            r"https://example\.com/u/[a-z]+\d+",
        ),
        "user name": ([f"{name.lower()}_{i}" for i, name in enumerate(family)], r"[a-z]+_\d+"),
        "row id": (list(range(n)), r"\d+"),
    }


def ordinary(n, seed=0):
    random = np.random.default_rng(seed)
    towns = [stem + end for stem in STEMS for end in ENDS]
    town = random.integers(len(towns), size=n)
    return pd.DataFrame(
        {
            "town": np.array(towns)[town],
            "county": np.array(STEMS)[town // len(ENDS)],
            "postcode": random.choice(np.arange(10000, 99999), len(towns), replace=False)[town],
            "product": random.choice([f"{a} {b}" for a in STEMS[:8] for b in ("Desk", "Lamp")], n),
            "cents": random.lognormal(15, 1, n).astype(int),
            "house": 1000 * random.integers(1000, 9999, n),
            "survey weight": random.gamma(3, 60_000, n).astype(int),
            "born": random.integers(1930, 2010, n),
            "seconds": random.integers(1_600_000_000, 1_700_000_000, n),
            "milliseconds": random.integers(1_600_000_000_000, 1_700_000_000_000, n),
            "day": (pd.Timestamp("2020") + pd.to_timedelta(random.integers(900, size=n), "D"))
            .strftime("%Y%m%d")
            .astype(int),
            "hertz": random.normal(9_192_631_770, 5000, n).astype(int),
            "version": random.choice(["1.2.3.4", "2.0.0.1"], n),
            "disease": random.choice([f"E{k}.{k % 7}" for k in range(10, 99)], n),
            "reading": random.normal(size=n),
        }
    )


def visits(persons, n_rows, seed=0):
    """Give each of the persons a sex and a height, and then several rows."""
    random, n = np.random.default_rng(seed), len(persons)
    persons = persons.assign(
        sex=random.choice(["f", "m"], n), height=random.normal(170, 9, n).round(1)
    )
    who = random.integers(n, size=n_rows)
    return persons.iloc[who].assign(bill=random.gamma(2, 50, n_rows)).reset_index(drop=True), who
