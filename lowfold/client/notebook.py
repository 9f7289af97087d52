"""A job as a notebook shows it. Every text may quote a table, so every text is escaped."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape

from lowfold.client.connection import Json
from lowfold.errors import Notice


def job_html(title: str, text: str, details: str = "") -> str:
    # The classes keep a notebook from reading the text between two dollar signs as TeX.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><code>{escape(title)}</code></p><p>{escape(text)}</p>{details}</div>"
    )


def findings_html(
    title: str, findings: Json, warnings: Sequence[Notice], svgs: Mapping[str, str]
) -> str:
    figures = "".join(
        f"<tr><th>{escape(figure['label'])}</th><td>{escape(figure['text'])}</td></tr>"
        for figure in findings["figures"]
    )
    cautions = "".join(f"<p><b>Warning:</b> {escape(notice.message)}</p>" for notice in warnings)
    plots = "".join(_figure(plot, svgs[plot["name"]]) for plot in findings["plots"])
    gallery = f'<div style="display:flex;flex-wrap:wrap;gap:1em">{plots}</div>'
    tables = "".join(map(_table, findings.get("tables", ())))
    details = f"<table>{figures}</table>{cautions}{tables}{gallery}"
    return job_html(title, " ".join(findings["summary"]), details)


def _table(table: Json) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = line("th", table["headings"]) + "".join(line("td", row) for row in table["rows"])
    about = f"<p><b>{escape(table['title'])}.</b> {escape(table['caption'])}</p>"
    return f"{about}<table>{lines}</table>"


def _figure(plot: Json, svg: str) -> str:
    # As an image, an SVG can run nothing and its styles reach nothing else on the page.
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    title, caption = escape(plot["title"]), escape(plot["caption"])
    return (
        f'<figure style="margin:0;width:24em"><img src="{source}" alt="{title}" '
        f'style="width:100%"><figcaption><b>{title}.</b> {caption}</figcaption></figure>'
    )
