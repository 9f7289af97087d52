"""A stored model."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from lowfold.client.connection import Call, Json, notices
from lowfold.client.datasets import RemoteDataset
from lowfold.client.errors import KeyRefused, warn_caller
from lowfold.client.fields import (
    column_name,
    column_names,
    json_body,
    plain,
    read_query,
    read_where,
)
from lowfold.client.files import JSON, FilePath, table_format
from lowfold.client.predicting import RowsRequest
from lowfold.client.remote import TitledResource
from lowfold.client.sources import TableSource, rows_body
from lowfold.errors import TooLarge, listed

if TYPE_CHECKING:
    import pandas as pd


class RemoteModel(TitledResource):
    """A fitted model. If it was found by an alias, it stays the same when the alias moves."""

    _KIND = "models"

    task: str
    columns: list[Json]
    targets: list[Json]
    labels: list[Any] | None
    positive: Any
    quantiles: list[float]
    holds_training_rows: bool
    job_id: str
    dataset_id: str

    def __repr__(self) -> str:
        targets = listed(column["name"] for column in self.targets)
        columns = listed(column["name"] for column in self.columns)
        about = self.task + (f" of {targets}" if targets else "")
        return self._describe(about + (f" from {columns}" if columns else ""))

    def predict(
        self,
        source: TableSource,
        *,
        keep: Sequence[Any] = (),
        gradients: bool = False,
        threshold: float | None = None,
        read: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """Return a prediction for each row of a table of any length, under a DataFrame's index.

        `keep` names columns to copy into the answer, and `read` says how to read a file. Of two
        classes, the `positive` one is the label from the probability `threshold` up.
        """
        options = {"gradients": gradients or None, "threshold": threshold}
        return self._answers(self._asked("predict", source, keep, read, **options), source)

    def download_predictions(
        self,
        source: FilePath | RemoteDataset,
        path: FilePath,
        *,
        keep: Sequence[Any] = (),
        threshold: float | None = None,
        raw: bool = False,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        """Save what `predict` would return as `.csv` or `.parquet`, without holding it."""
        save = self._saver(path, table_format(path), raw)
        self._asked("predict", source, keep, read, threshold=threshold).for_whole(source, save)

    def explain(
        self,
        source: TableSource,
        *,
        label: Any = None,
        baseline: Any = None,
        target: Any = None,
        top: int | None = None,
        keep: Sequence[Any] = (),
        read: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """Return each column's contribution to each row's prediction, under a DataFrame's index.

        `base`, the `top` contributions (30 by default) and `rest` add up to `value`. `label` picks
        a classifier's label or a policy's action, `baseline` the action that its gain is over, and
        `target` one of several.
        """
        question = _question(label, baseline, target, top)
        return self._answers(self._asked("explain", source, keep, read, **question), source)

    def download_explanations(
        self,
        source: FilePath | RemoteDataset,
        path: FilePath,
        *,
        label: Any = None,
        baseline: Any = None,
        target: Any = None,
        top: int | None = None,
        row: int | None = None,
        keep: Sequence[Any] = (),
        raw: bool = False,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        """Save what `explain` would return as `.csv` or `.parquet`, or the API's answer as `.json`.

        With `row`, counted from 1, only that row is explained.
        """
        is_json = os.fspath(path).lower().endswith(".json")
        save = self._saver(path, JSON if is_json else table_format(path), raw)
        question = _question(label, baseline, target, top)
        self._asked("explain", source, keep, read, row=row, **question).for_whole(source, save)

    def evaluate(
        self,
        source: TableSource,
        *,
        against: "RemoteModel | str | None" = None,
        read: Mapping[str, Any] | None = None,
    ) -> Json:
        """Measure the error on labelled rows, leaving out those that the model learnt from.

        The job's `weight` and `group` columns are used where the table has them. With
        `against`, a model or its id or alias, both are judged on the rows that neither learnt
        from, and the answer's `summary` says which is better.
        """
        if against is not None and not isinstance(against, RemoteModel):
            against = self.fetch(self._connection, against)
        models = [self, against] if against else [self]
        needed = [column for model in models for column in (*model.columns, *model.targets)]
        query = {"against": against.id if against else None, **read_query(read, source)}
        return self._report("evaluate", source, query, needed, models)

    def drift(self, source: TableSource, *, read: Mapping[str, Any] | None = None) -> Json:
        """Compare rows, which need no labels, with those that the model learnt from.

        The answer has `drifted`, a `summary` in words, and the `columns`, worst first.
        """
        return self._report("drift", source, read_query(read, source), self.columns, [self])

    def sample(
        self, n_rows: int, *, seed: int | None = None, where: Mapping[Any, Any] | None = None
    ) -> "pd.DataFrame":
        """Generate rows. `where` gives a column a value, a list, None or `{"min", "max"}`."""
        return self._frame(self._sampling(n_rows, seed, where))

    def download_sample(
        self,
        n_rows: int,
        path: FilePath,
        *,
        seed: int | None = None,
        where: Mapping[Any, Any] | None = None,
        raw: bool = False,
    ) -> None:
        """Save what `sample` would return as `.csv` or `.parquet`, without holding it."""
        call = replace(self._sampling(n_rows, seed, where), query={"raw": raw})
        self._save(call.accepting(table_format(path)), path)

    def download(self, path: FilePath, include_training_rows: bool = False) -> None:
        """Save it as a safetensors file, which `lowfold.load` opens.

        A model that `holds_training_rows` needs a full key and `include_training_rows`.
        """
        self._download("weights", path, include_training_rows)

    def download_onnx(self, path: FilePath, include_training_rows: bool = False) -> None:
        """Save it as an ONNX graph. `include_training_rows` is as for `download`."""
        self._download("onnx", path, include_training_rows)

    def _report(
        self,
        verb: str,
        source: TableSource,
        query: Json,
        needed: Sequence[Json],
        models: "Sequence[RemoteModel]",
    ) -> Json:
        """Ask about a whole table, with the `needed` columns and any that the models can use."""
        optional = [column for model in models for column in model.fields.get("optional", ())]
        padded = [channel for model in models for channel in model.fields.get("padded", ())]

        def ask(may_be_json: bool) -> Json:
            with rows_body(source, _names(needed), _names(optional), padded, may_be_json) as body:
                return self._connection.json(Call("POST", self._route(verb), query, body))

        try:
            report = ask(may_be_json=True)
        except TooLarge as error:
            if error.code != "body_too_large" or isinstance(source, str | os.PathLike):
                raise
            report = ask(may_be_json=False)  # A service may take less JSON than it takes Parquet.
        warn_caller(notices(report["warnings"]))
        return report

    def _download(self, kind: str, path: FilePath, include_training_rows: bool) -> None:
        query = {"include_training_rows": True} if include_training_rows else {}
        try:
            self._save(Call("GET", self._route(kind), query), path)
        except KeyRefused as error:
            if error.code != "holds_training_rows":
                raise
            raise KeyRefused(
                error.code,
                f"{error.detail.partition('. ')[0]}. To download it all the same, use a full key "
                "and `include_training_rows=True`.",
            ) from None

    def _asked(
        self,
        verb: Literal["predict", "explain"],
        source: TableSource,
        keep: Sequence[Any],
        read: Mapping[str, Any] | None,
        **options: Any,
    ) -> RowsRequest:
        return RowsRequest(
            self._connection,
            self.id,
            verb,
            _names(self.columns),
            self.fields.get("padded", []),
            column_names(keep),
            plain(options),
            read_query(read, source),
        )

    def _answers(self, asked: RowsRequest, source: TableSource) -> "pd.DataFrame":
        if isinstance(source, str | os.PathLike | RemoteDataset):
            return asked.for_whole(source, self._frame)
        return asked.for_frame(source)

    def _saver(self, path: FilePath, media_type: str, raw: bool) -> Callable[[Call], None]:
        def save(call: Call) -> None:
            self._save(replace(call, query={**call.query, "raw": raw}).accepting(media_type), path)

        return save

    def _sampling(self, n_rows: int, seed: int | None, where: Mapping[Any, Any] | None) -> Call:
        conditions = read_where(where or {})
        body = json_body({"n_rows": n_rows, "seed": seed, "where": conditions})
        return Call("POST", self._route("sample"), body=body)


def _question(label: Any, baseline: Any, target: Any, top: int | None) -> Json:
    name = None if target is None else column_name(target)
    return {"label": label, "baseline": baseline, "target": name, "top": top}


def _names(columns: Sequence[Json]) -> list[str]:
    return list(dict.fromkeys(column["name"] for column in columns))
