import unicodedata
import uuid

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.preprocessing.encoder import fit_encoder
from lowfold.preprocessing.ngrams import count_ngrams, normalised
from lowfold.preprocessing.prose import find_texts
from lowfold.preprocessing.sparse_rows import follow
from lowfold.preprocessing.texts import fit_text
from tests.library.tables import reviews

SCRIPTS = {
    "Chinese": ("", "我的 银行卡 没有 收到 转账 失败 请问 怎么 退款 账户 手续费 太高"),
    "Japanese": ("", "カード が 届き ません 振込 を 確認 して ください 手数料 は 高い"),
    "Thai": ("", "บัตร ยัง ไม่ มา โอน เงิน ล้มเหลว ขอ คืน ค่า ธรรมเนียม แพง"),
    "Korean": (
        " ",
        "카드가 아직 오지 않았어요 송금이 실패했어요 환불 부탁합니다 수수료가 너무 비싸요",
    ),
    "Russian": (" ", "моя карта ещё не пришла перевод отклонён верните деньги комиссия высокая"),
    "Arabic": (" ", "بطاقتي لم تصل بعد التحويل فشل أريد استرداد المال الرسوم مرتفعة جدا"),
    "Hindi": (" ", "मेरा कार्ड अभी नहीं आया पैसे वापस चाहिए शुल्क बहुत ज़्यादा है"),
    "French": (" ", "ma carte est déjà arrivée prélèvement refusé à été coûteux très tôt"),
    "emoji": ("", "😀 😡 👍🏽 🎉 😢 🔥"),
    "numbered": (" ", "w10 w21 w32 w43 w54 w65 w76"),
}


def sentences(script, n_rows=200, n_words=8):
    space, words = SCRIPTS[script]
    drawn = np.random.default_rng(0).choice(words.split(), (n_rows, n_words))
    return pd.Series([space.join(row) for row in drawn])


def is_text(cells, name="x", named=()):
    return bool(find_texts(pd.DataFrame({name: cells}), [name], named, ()))


def drawn(pattern, *choices, n_rows=300):
    random = np.random.default_rng(0)
    return [pattern.format(*(random.choice(some) for some in choices)) for _ in range(n_rows)]


NUMBERS = np.arange(10_000, 99_999)
GIVEN = ["Mary", "John", "Priya", "Ahmed", "Olga", "Wei", "Zora", "Lucas", "Ines", "Kofi"] * 2
FAMILY = drawn("{}{}", ["Ab", "Ken", "Mor", "Tal", "Ver", "Osh"], ["ton", "ley", "ard", "ina", "o"])
WORDS = ["red", "oak", "steel", "lamp", "desk", "large", "small", "chair", "shelf", "pine", "blue"]
NOT_TEXT = {
    "uuid": [str(uuid.uuid5(uuid.NAMESPACE_OID, str(i))) for i in range(300)],
    "hash": [uuid.uuid5(uuid.NAMESPACE_OID, str(i)).hex for i in range(300)],
    "order": drawn("Order number {} of the web shop", NUMBERS),
    "invoice": drawn("Invoice {} {}", NUMBERS, WORDS),
    "code": drawn("{} {} {}", ["AB", "XQ", "PC"], NUMBERS, ["DE", "FR"]),
    "email": drawn("{}.{}{}@example.org", GIVEN, FAMILY, NUMBERS),
    "url": drawn("https://example.org/{}/{}-{}?id={}", WORDS, WORDS, WORDS, NUMBERS),
    "person": drawn("{} {}", GIVEN, FAMILY),
    "address": drawn("{} {} Street, {}ville", np.arange(1, 200), FAMILY, FAMILY),
    "label": drawn("{}", ["strongly agree", "neither agree nor disagree", "do not know"]),
    "many labels": drawn("{} {}", WORDS[:6], WORDS[5:], n_rows=2000),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_words_in_any_script_are_text_and_each_one_can_be_told_from_its_ngrams(script):
    cells, word = sentences(script), SCRIPTS[script][1].split()[0]
    assert is_text(cells)
    encoded = fit_text("x", cells).encode(cells)
    rows, has_word = follow(encoded.inputs[:, -2:]), cells.str.contains(word).to_numpy()
    matrix = (rows.left @ rows.right).toarray()
    assert ((matrix > 0) == has_word[:, None]).all(0).any()


@pytest.mark.parametrize("script", ["French", "Korean", "Hindi", "Japanese", "Russian"])
def test_composed_and_decomposed_letters_give_the_same_inputs(script):
    composed = sentences(script)
    decomposed = composed.map(lambda cell: unicodedata.normalize("NFD", cell))
    first, second = (fit_text("x", cells).encode(cells) for cells in (composed, decomposed))
    assert is_text(decomposed) and (first.hashes == second.hashes).all()
    assert torch.equal(first.inputs[:, :-2], second.inputs[:, :-2])


def test_combining_marks_stay_in_their_word_and_long_numbers_are_all_alike():
    assert normalised("मेरा  कार्ड।") == "मेरा कार्ड ।"
    assert normalised("Call 5550123!") == normalised("CALL 5550199 !")


@pytest.mark.parametrize("kind", NOT_TEXT)
def test_ids_codes_people_and_short_labels_are_not_text(kind):
    assert not is_text(NOT_TEXT[kind])


def test_titles_and_sentences_that_repeat_are_text_and_so_are_names_if_asked_for():
    assert is_text(drawn("{} {} {}", WORDS, WORDS, WORDS), "name")
    assert is_text(drawn("{} bedroom flat with {} {}", [1, 2, 3], WORDS, WORDS))
    assert is_text(reviews(6).text.repeat(50))
    assert is_text(drawn("Dr {} {}", GIVEN, FAMILY, n_rows=200), named=["x"])


def test_a_long_text_takes_no_more_inputs_and_only_its_own_room():
    cells = reviews(100).text
    short = count_ngrams(cells)
    long = count_ngrams(pd.concat([cells, pd.Series([" ".join(cells)])]))
    assert long.terms.nnz < 2 * short.terms.nnz and long.spellings.nnz == short.spellings.nnz


@pytest.mark.parametrize("cells", [[None, "", " ", "\ud800", "?", 7], [np.nan], []], ids=len)
def test_cells_without_words_are_encoded(cells):
    encoder, _ = fit_encoder(reviews(60)[["text"]], texts=["text"])
    matrix = encoder.encode(pd.DataFrame({"text": pd.Series(cells, dtype=object)})).matrix
    assert matrix.shape == (len(cells), len(encoder.sources)) and matrix.isfinite().all()


def test_a_reference_whose_ngrams_are_gone_is_an_error_and_not_another_rows_words():
    cells = reviews(60).text
    references = fit_text("x", cells).encode(cells).inputs[:, -2:]
    with pytest.raises(LookupError):
        follow(references)
