"""A date's place in the calendar, by arithmetic that a graph can do."""

from typing import Literal

from lowfold.graph.value import Value

Part = Literal[
    "hour",
    "weekday",
    "month",
    "year",
    "day of the month",
    "ISO week",
    "year and month",
    "week",
    "day of the year",
    "day",
]
"""From those with few values to those with many."""


def date_part(dates: Value, part: Part) -> Value:
    """Dates are in days since 1970. Weeks start on Monday, which is weekday 0."""
    hours = (dates * 24.0 + 1e-9).op("Floor")
    day = _whole(hours, 24.0)
    week = _whole(day + 3.0, 7.0)
    match part:
        case "hour":
            return hours - day * 24.0
        case "day":
            return day
        case "week":
            return week
        case "weekday":
            return day + 3.0 - week * 7.0
        case "ISO week":
            return _whole(date_part(week * 7.0, "day of the year") + 6.0, 7.0)
    return _gregorian(day)[part]


def _gregorian(day: Value) -> dict[Part, Value]:
    """Count in cycles of 400 years from a March, so that a leap day is the last of its year."""
    cycle = _whole(day + 719_468.0, 146_097.0)
    days = day + 719_468.0 - cycle * 146_097.0
    leaps = _whole(days, 1460.0) - _whole(days, 36_524.0) + _whole(days, 146_096.0)
    years = _whole(days - leaps, 365.0)
    days = days - years * 365.0 - _whole(years, 4.0) + _whole(years, 100.0)
    since_march = _whole(days * 5.0 + 2.0, 153.0)
    months = (cycle * 400.0 + years) * 12.0 + since_march + 2.0
    past = (year := _whole(months, 12.0)) - 1.0
    new_year = past * 365.0 + _whole(past, 4.0) - _whole(past, 100.0) + _whole(past, 400.0)
    return {
        "month": months - year * 12.0 + 1.0,
        "year": year,
        "year and month": months,
        "day of the month": days - _whole(since_march * 153.0 + 2.0, 5.0) + 1.0,
        "day of the year": day + 719_163.0 - new_year,
    }


def _whole(values: Value, size: float) -> Value:
    return (values / size).op("Floor")
