"""Word and character TF-IDF with a linear SVM, or ridge regression, on the column `text`."""

from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def tf_idf(train: pd.DataFrame, test: pd.DataFrame, task: str, seed: int, **_: Any) -> Any:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    linear = Ridge() if task == "regression" else LinearSVC(random_state=seed)
    model = make_pipeline(make_union(words, characters), linear)
    return model.fit(train["text"].tolist(), train["target"].tolist()).predict(
        test["text"].tolist()
    )
