"""Prints results as Markdown, a row at a time."""


class MarkdownTable:
    def __init__(self, *headings: str) -> None:
        print()
        self.row(*headings)
        self.row(*["---"] * len(headings))

    def row(self, *cells: object) -> None:
        texts = [
            (f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}")
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        ]
        print(f"| {' | '.join(texts)} |", flush=True)
