"""The analysis of hosted models, of Hugging Face folders, and of regressions."""

import json
import re

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from torch import nn

import tqnn
from tests.hosting.architectures import build, run
from tests.models.modules import Custom, export
from tqnn.cli._main import main
from tqnn.datasets import Options
from tqnn.semiclassical import Criterion, _trials
from tqnn.workflows import _analyze
from tqnn.workflows._given import Form
from tqnn.workflows._subject import open_subject

pytestmark = pytest.mark.filterwarnings("ignore:the model gives", "ignore:the model's training")
WORDS = ["good", "bad", "film", "a", "very", "café"]
TEXTS = [" ".join(np.random.default_rng(n).choice(WORDS, 2 + n % 3)) for n in range(24)]


@pytest.fixture(autouse=True)
def few_shots(monkeypatch):
    """As if each model were large."""
    monkeypatch.setattr(_trials, "SMALL", 0)
    monkeypatch.setattr(_trials, "PLENTY", 1)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    torch.manual_seed(0)
    folder, tokens = tmp_path_factory.mktemp("bert"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = hf.BertConfig(
        vocab_size=11,
        intermediate_size=8,
        initializer_range=1.0,
        id2label={0: "NEG", 1: "<b>"},
        **sizes,
    )
    model = hf.BertForSequenceClassification(config).eval()
    tokenizer = hf.BertTokenizer({token: n for n, token in enumerate(tokens)}, strip_accents=False)
    leads = np.diff(run(model, dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))))[:, 0]
    model.classifier.bias.data[1] -= leads.mean()
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    return folder, np.where(leads > leads.mean(), "<b>", "neg")


def subject(model, data, **options):
    how = Criterion(task=options.pop("task", None)), np.random.default_rng(0)
    return open_subject(model, data, Options(**options), Form.of(None, 0, 1), None, *how)


def table(path, header, labels, form="{1},{0}", **options):
    rows = (form.format(label, text) for label, text in zip(labels, TEXTS, strict=True))
    path.write_text("\n".join([*[header] * bool(header), *rows]), **{"encoding": "utf-8"} | options)
    return path


def test_the_command_takes_a_folder_and_a_table_of_texts(bert, tmp_path, capsys):
    data = table(tmp_path / "texts.csv", "sentence,label", bert[1])
    assert (
        main(["analyze", *map(str, ["--model", bert[0], "--data", data, "--out", tmp_path])]) == 0
    )
    results = json.loads((tmp_path / "results.json").read_text())
    given, page = results["models"]["given"], (tmp_path / "index.html").read_text(encoding="utf-8")
    assert (results["classes"], results["task"]) == (["NEG", "<b>"], "classification")
    assert given["train_accuracy"] == given["test_accuracy"] == given["limit_agreement"] == 1
    assert given["critical_interval"][0] <= given["critical_spin"] <= given["critical_interval"][1]
    assert len(given["layer_spins"]["names"]) == len(given["coverage"]["spins"]) == 8
    assert (
        sum(given["persistence"]["cycle_histogram"]["counts"]) == given["topology"][-1]["betti"][1]
    )
    assert re.search(r"looked up.*word_embeddings", page)
    assert re.search(r"most fragile layer +\S+weight", capsys.readouterr().out)
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("header", "form", "options"),
    [
        ("label\ttext", "{0}\t{1}", {"encoding": "utf-16"}),
        (None, '"{1}",{0}', {"encoding": "utf-8-sig", "newline": "\r\n"}),
        ("review;stars;sentiment", "{1};3;{0}", {"encoding": "cp1252"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*texts.csv")
def test_a_table_of_texts_may_come_in_any_dress(bert, tmp_path, header, form, options):
    found = subject(bert[0], table(tmp_path / "texts.csv", header, bert[1], form, **options))
    expected = subject(bert[0], (TEXTS, bert[1]))
    for ours, theirs in zip(found.split[1:], expected.split[1:], strict=True):
        assert np.array_equal(found.source.outputs(ours.X), expected.source.outputs(theirs.X))
        assert np.array_equal(found.source.predict(ours.X), ours.y)


def test_pictures_of_any_size_and_mode_go_through_the_processor(tmp_path):
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], num_labels=3)
    model, processor = (
        hf.ResNetForImageClassification(config),
        hf.ConvNextImageProcessorPil(size={"shortest_edge": 16}),
    )
    model.eval().save_pretrained(tmp_path / "model"), processor.save_pretrained(tmp_path / "model")
    random, pictures = np.random.default_rng(0), []
    for number, mode in enumerate(["RGB", "L", "P", "RGBA"] * 2):
        pixels = random.integers(256, size=(20 + number, 30, 3), dtype=np.uint8)
        pictures.append(Image.fromarray(pixels).convert(mode))
        (folder := tmp_path / "data" / ["cat", "dog"][number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        pictures[-1].save(folder / f"{number}.png")
    with pytest.warns(UserWarning, match=r"not measured.*'cat', 'dog' are not among"):
        found = subject(tmp_path / "model", tmp_path / "data")
    ours = np.vstack([found.source.outputs(part.X) for part in found.split[1:]])
    theirs = run(model, dict(processor([p.convert("RGB") for p in pictures], return_tensors="pt")))
    np.testing.assert_allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0), atol=1e-5)
    (tmp_path / "data/cat/0.png").write_bytes(b"<html>")
    with pytest.raises(ValueError, match=r"0\.png"):
        subject(tmp_path / "model", tmp_path / "data")
    with pytest.raises(ValueError, match=r"takes pictures.*give a folder of pictures"):
        subject(tmp_path / "model", (TEXTS, None))


def test_errors_name_the_real_cause(bert, tmp_path):
    data = table(tmp_path / "texts.csv", "sentence,label", bert[1])
    for model, given, message in [
        (bert[0], None, "takes texts: give them"),
        (tmp_path, data, "no config.json"),
        (nn.Linear(2, 2), data, "need a tokenizer"),
    ]:
        with pytest.raises(ValueError, match=message):
            subject(model, given)
    (tmp_path / "config.json").write_bytes((bert[0] / "config.json").read_bytes())
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match="opens no pickle"):
        subject(tmp_path, data)


def test_tokens_stay_integers_and_keywords_stay_apart():
    model, X = build("LSTM")
    found = subject(model, (X.numpy(), np.arange(8) % 3))
    assert (found.inputs, found.source.classes.tolist()) == ("unscaled", [0, 1, 2])
    model, X = build("TransformerEncoder")
    found = subject(model, (X, None))
    assert found.source.classes is None
    assert found.source.outputs(found.split.train.X).shape == (6, 6, 8)


def test_a_hosted_regressor_on_grey_images(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(_analyze, "_MOST_EXACT_LINKS", 0)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ELU(), nn.Flatten(), nn.Linear(8, 1))
    X = torch.rand(60, 4, 4)
    y = run(model, X[:, None])[:, 0]
    results = tqnn.analyze((X.numpy(), y), model=model, out=tmp_path, headroom=1, progress=False)
    given = results["models"]["given"]
    assert (results["task"], results["classes"], results["headroom"]) == ("regression", None, 1)
    assert given["test_accuracy"] == pytest.approx(1)
    assert given["sweep"]["accuracy"][-1] > 0.98 > 0 > given["sweep"]["accuracy"][0]
    assert "test R²" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_twins_learn_a_quantity_in_its_own_units(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = 1e6 + 1e4 * (X @ [1, 2, 3])
    with pytest.raises(ValueError, match="--task regression"):
        tqnn.analyze((X, y), out=tmp_path)
    results = tqnn.analyze((X, y), hidden=[8], task="regression", out=tmp_path, progress=False)
    true, shuffled = results["models"].values()
    assert true["test_accuracy"] > 0.98 > 0.5 > shuffled["test_accuracy"]
    assert true["critical_spin"] < shuffled["critical_spin"]


def test_a_folder_may_hold_a_bare_encoder_as_onnx(bert, tmp_path):
    encoder, tokenizer = (
        hf.BertModel.from_pretrained(bert[0]),
        hf.AutoTokenizer.from_pretrained(bert[0]),
    )
    encoder.config.architectures = ["BertModel"]
    encoder.config.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    texts = TEXTS[::3]  # Of one length.
    X = dict(tokenizer(texts, return_tensors="pt"))
    state = Custom(lambda m, ids: m.bert(ids).last_hidden_state, bert=encoder).eval()
    export(state, X["input_ids"][:1], tmp_path / "model.onnx", input_names=["input_ids"])
    found = subject(tmp_path, (texts, None))
    ours = np.vstack([found.source.outputs(part.X) for part in found.split[1:]])
    theirs = run(encoder, X, lambda outputs: outputs.last_hidden_state.mean(1))
    np.testing.assert_allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0), atol=1e-4)
