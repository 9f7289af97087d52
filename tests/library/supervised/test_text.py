from functools import cache

import numpy as np
import pandas as pd
import pytest

from lowfold.errors import InvalidInput
from lowfold.learners import ngram_linear
from lowfold.learners.options import Options
from lowfold.preprocessing.texts import MOST_CHARACTERS
from lowfold.selection.space import SearchSpace
from lowfold.storage import for_serving, pack
from lowfold.supervised.evaluation import evaluate
from tests.library.tables import LOG_LOSS, codes, fit, messages, predict, reviews, rmse

FRESH = reviews(400, 1)
LINEAR = SearchSpace(learners=())


@cache
def mixed():
    return fit(reviews(300))


def test_text_and_numbers_together_beat_the_best_that_either_could_do():
    # The numbers leave the tone's deviation of 1, and the text leaves theirs of 0.8.
    assert rmse(mixed(), FRESH) < 0.25
    assert rmse(mixed(), FRESH) == pytest.approx(mixed().metrics.rmse.estimate, rel=0.3)
    answers = predict(mixed(), FRESH)
    assert np.mean((answers.lower[:, 0] <= FRESH.y) & (FRESH.y <= answers.upper[:, 0])) > 0.9
    assert answers.off_manifold.mean() < 0.04 and not answers.warnings and not mixed().warnings


def test_importance_names_the_column_however_many_others_there_are():
    assert {entry.column for entry in mixed().importance[:2]} == {"text", "a"}
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 40))).add_prefix("x")
    assert fit(reviews(150).join(noise), space=LINEAR).importance[0].column == "text"


def test_a_rows_answer_and_gradient_owe_nothing_to_its_batch():
    whole, alone = (predict(mixed(), rows, gradients=True) for rows in (FRESH, FRESH[7:8]))
    np.testing.assert_allclose(alone.values, whole.values[7:8], atol=1e-6)
    np.testing.assert_allclose(alone.gradients, whole.gradients[7:8], atol=1e-6)
    assert np.corrcoef(whole.gradients[:, 0, 0], np.cos(3 * FRESH.a))[0, 1] > 0.8


def test_another_language_is_off_the_manifold_with_wider_intervals_and_a_warning():
    texts = ["Лампа пришла сломанной", "Die Lampe kam leider kaputt bei uns an", FRESH.text[0]]
    answers = predict(mixed(), FRESH.iloc[[0, 0, 0]].assign(text=texts))
    widths = (answers.upper - answers.lower)[:, 0]
    assert answers.off_manifold.tolist() == [True, True, False]
    assert codes(answers.warnings) == {"unseen_words"} and widths[:2].min() > 2 * widths[2]


def test_a_first_empty_text_gets_a_wider_interval():
    answers = predict(mixed(), FRESH.iloc[[0, 0]].assign(text=[None, FRESH.text[0]]))
    widths = (answers.upper - answers.lower)[:, 0]
    assert widths[0] > 2 * widths[1]


def test_of_a_text_that_tells_only_by_being_empty_no_word_is_read():
    frame = reviews(150).assign(text=messages(150).text.where(np.arange(150) % 3 == 0))
    encoder = fit(frame.assign(y=frame.y + 4 * frame.text.isna()), space=LINEAR).model.encoder
    assert not encoder.texts and "text" in encoder.columns


def test_two_texts_with_empty_cells_and_nothing_else_are_both_read():
    def table(seed):
        first, second = reviews(300, seed).text, reviews(300, seed + 5).text
        first = first.mask(first.index % 7 == 0)
        marks = first.str.contains("lamp|desk", na=False) | second.str.contains("awful")
        return pd.DataFrame({"title": first, "body": second, "y": marks})

    fitted = fit(table(0), loss=LOG_LOSS)
    assert (predict(fitted, table(1)).chosen == table(1).y).mean() > 0.97


@pytest.mark.parametrize("endings", [[""], ["", " thanks", "!", " please", " Regards"]], ids=len)
def test_sentences_that_repeat_are_held_out_together_and_still_read(endings):
    frame, random = messages(80).iloc[np.arange(400) % 80], np.random.default_rng(0)
    frame = frame.assign(text=frame.text + random.choice(endings, 400), x=random.random(400))
    fitted = fit(frame, loss=LOG_LOSS, space=LINEAR)
    assert fitted.metrics.accuracy.estimate < 0.7 and "grouped" in codes(fitted.warnings)
    assert [text.name for text in fitted.model.encoder.texts] == ["text"]
    fresh = frame.assign(text=frame.text + " again", y=frame.y.replace("no", "a new class"))
    assert evaluate(for_serving(fitted.model), fresh).metrics.accuracy.estimate < 0.7


def test_a_note_that_names_the_class_is_a_suspected_leak():
    frame = messages(120).assign(x=np.random.default_rng(0).random(120))
    fitted = fit(frame.assign(text=frame.text + ": " + frame.y), loss=LOG_LOSS, space=LINEAR)
    assert [leak.column for leak in fitted.without_leaks.leaks] == ["text"]


def test_a_named_network_is_the_whole_model():
    fitted = fit(reviews(500), options=Options(network="feedforward"))
    assert {part.family for part in fitted.model.blend.components} == {"feedforward"}
    assert rmse(fitted, FRESH) < 0.8 * FRESH.y.std()


def test_no_sentence_is_stored_from_a_text_or_from_among_a_categorys_labels():
    frame, rare = reviews(120), "please ring me about the lost parcel"
    frame["canned"] = frame.text[:4].to_numpy()[frame.index % 4]
    frame["reason"] = [rare, *["price", "size", "too late"] * 40][:120]
    description, weights = pack(fit(frame, space=LINEAR).model)
    stored = description.encode() + weights
    assert b"too late" in stored
    for word in {word for cell in (*frame.text, rare) for word in cell.split() if len(word) > 5}:
        assert not any(word.encode(form) in stored for form in ("utf-8", "utf-16-le", "utf-32-le"))


def test_with_many_outputs_only_the_commonest_ngrams_get_weights(monkeypatch):
    monkeypatch.setattr(ngram_linear, "MOST_WEIGHTS", 300)
    [part] = fit(reviews(220), space=LINEAR).model.blend.components
    assert part.predictor.by_ngram[0].shape == (300, 1)


def test_a_cell_past_the_limit_is_refused_in_training_and_in_prediction():
    frame = reviews(60)
    frame.loc[41, "text"] = "word " * (MOST_CHARACTERS // 5 + 1)
    for attempt in (fit, lambda rows: predict(mixed(), rows)):
        with pytest.raises(InvalidInput, match=r'"text" has 100,005 characters in row 42'):
            attempt(frame)
