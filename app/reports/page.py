"""A job's report, as one HTML file."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.jobs.records import JobRecord
from app.reports import contents, details
from app.reports.contents import AnyFinished
from app.reports.wording import level, visible
from app.tasks.fitting import FitSpec

_STYLE = (files("app.reports") / "templates" / "report.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; "
    "form-action 'none'"
)
"""The page repeats it, since a saved file has no headers."""

_FIELD_OR_QUOTED = re.compile(r'`([^`]+)`|(?<![^\s(])".*?"(?![^\s.,;:)?])')


def _around_fields(sentence: str) -> Iterator[tuple[str, str]]:
    """Yield each run of words, with the field in backticks that ends it, if one does.

    Backticks within a user's quoted name are its own.
    """
    end = 0
    for match in _FIELD_OR_QUOTED.finditer(sentence):
        if match[1]:
            yield sentence[end : match.start()], match[1]
            end = match.end()
    yield sentence[end:], ""


_templates = Environment(
    loader=PackageLoader("app.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["visible"] = visible
_templates.filters["around_fields"] = _around_fields


def render(record: JobRecord, job: AnyFinished) -> str:
    # As images, the plots keep their ids and styles to themselves.
    plots = [(plot, base64.b64encode(contents.draw(plot)).decode()) for plot in contents.plots(job)]
    result = record.result or {}
    return _templates.get_template("report.html").render(
        job=record,
        findings=contents.findings(job),
        confidence=level(job.spec.confidence) if isinstance(job.spec, FitSpec) else None,
        plots=plots,
        fields=details.result_fields(result),
        listings=details.result_listings(result),
        spec=details.spec_fields(record.spec),
        style=_STYLE,
        policy=POLICY,
        version=version("lowfold"),
    )
