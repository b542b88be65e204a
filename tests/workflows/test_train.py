"""``tqnn train``: its model takes the user's rows, and its report quotes what was measured."""

import json
import re

import numpy as np
import pytest
from sklearn.datasets import load_wine

import tqnn
from tests.support import write_idx_folder
from tqnn.cli._main import main

pytestmark = pytest.mark.usefixtures("unpainted")


def test_the_command_saves_a_model_of_the_table_as_it_is(tmp_path, capsys):
    table = load_wine(as_frame=True).frame.rename(columns={"ash": "<b>"})
    table.to_csv(data := tmp_path / "<i>.csv", index=False)
    flags = "--spin", "3/2", "--hidden", "24", "--epochs", "60", "--penalty", "1e-3"
    out = tmp_path / "out"
    assert main(["train", "--data", str(data), "--out", str(out), *flags]) == 0
    found, model = json.loads((out / "results.json").read_text()), tqnn.load(out / "model.tqnn")
    assert model.score(table.iloc[:, :-1], table.target) > 0.95
    assert (model.quantized_.spin, model.history_) == (1.5, found["history"])
    assert found["trained"]["links"] == model.quantized_.topology().links < 0.8 * 24 * 16
    assert found["trained"]["one_shot"]["mean"] > found["rounded"]["one_shot"]["mean"]
    assert found["rounded"]["by_spin"][-1]["mean"] > found["rounded"]["by_spin"][0]["mean"]
    assert found["rounded"]["by_shots"][-1]["mean"] > found["rounded"]["by_shots"][0]["mean"]
    page = (out / "index.html").read_text(encoding="utf-8")
    assert f"{found['trained']['one_shot']['mean']:.1%}" in page
    assert (page.count("<img alt="), re.search("<[bi]>", page)) == (4, None)
    assert str(out / "model.tqnn") in capsys.readouterr().out


def test_it_replaces_its_own_model_and_no_other(tmp_path):
    data = write_idx_folder(tmp_path / "data", classes=2)
    options = {"hidden": (), "epochs": 100, "out": tmp_path, "progress": False}
    first = tqnn.train(data, **options)
    assert first == tqnn.train(data, **options)
    test = tqnn.read_dataset(data, "test")
    assert np.mean(tqnn.load(tmp_path / "model.tqnn").predict(test.X) == test.y) > 0.9
    tqnn.save(tqnn.theta_network(1, 1, 1), tmp_path / "model.tqnn")
    with pytest.raises(FileExistsError, match=r"replace model\.tqnn"):
        tqnn.train(data, **options)


def test_bad_options_are_one_line_and_write_nothing(tmp_path, capsys):
    assert main(["train", "--spin", "0", "--out", str(tmp_path / "out")]) == 1
    assert capsys.readouterr().err == "tqnn: error: spin must be positive, not 0.0\n"
    assert not list(tmp_path.iterdir())
