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


class Findings(RecordSchema):
    """What a job found. Every text is plain, with no markup, and may quote the table's names."""

    summary: list[str]
    """Two or three sentences on what was found, and how sure that is."""
    figures: list[Figure]
    """The headline numbers, in the table's own units."""
    plots: list[PlotEntry]
    """The plots, most telling first."""
