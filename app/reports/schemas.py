"""Findings as the API shows them."""

from app.web.paging import RecordSchema


class Figure(RecordSchema):
    """One headline number."""

    label: str
    """What it measures."""
    text: str
    """Its rounded value, followed in brackets by its interval if it has one."""


class PlotEntry(RecordSchema):
    """A plot that applies to the job."""

    name: str
    """It is served at `/v1/jobs/{id}/plots/{name}.svg`."""
    title: str
    """What it shows."""
    caption: str
    """How to read it."""


class FindingsTable(RecordSchema):
    """Figures that are read side by side."""

    name: str
    """The field of the job's `result` that it is rounded from."""
    title: str
    """What it shows."""
    caption: str
    """How to read it."""
    headings: list[str]
    """One for each column."""
    rows: list[list[str]]
    """Each row's cells."""


class Findings(RecordSchema):
    """What a job found. Every text is plain, with no markup, and may quote the table's names."""

    summary: list[str]
    """A few sentences on what was found, and how sure that is."""
    figures: list[Figure]
    """The headline numbers, in the table's own units."""
    tables: list[FindingsTable]
    """Any tables, such as the precision, recall and lift at each threshold."""
    plots: list[PlotEntry]
    """The plots, most telling first."""
