# ruff: noqa: E501
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knockout.services.executor.readings import MOST_READINGS, read_metrics


def read(output, pattern=None):
    return {reading.name: reading.value for reading in read_metrics(output, {}, pattern)}


LINES = {
    "Epoch:0012 train loss:1.2 acc:40 | val loss:1.3 acc:38": {
        "train loss": 1.2, "train acc": 40, "val loss": 1.3, "val acc": 38,
    },
    "Test set results: cost= 1.0 accuracy= 0.81": {"test cost": 1.0, "test accuracy": 0.81},
    "Final test loss 3.59e-2 +/- 1e-3": {"final test loss": 0.0359},
    "Accuracy on the test set is 0.75.": {"test accuracy": 0.75},
    "Test acc.:71.25": {"test acc": 71.25},
    "Fit cost: 12.5s, 3.1 it/s, peak 512 MB": {},
    "loss_val: 0.5 acc_val: 0.25": {"val loss": 0.5, "val acc": 0.25},
    "val_loss=0.5, loss=0.25": {"val loss": 0.5, "loss": 0.25},
    "acc tensor(0.81, device='cuda:0') loss: tensor(1.5, grad_fn=<NllLossBackward0>)": {"acc": 0.81, "loss": 1.5},
    "{'test_f1': np.float64(0.5), 'testAuc': array([0.75])}": {"test f1": 0.5, "test auc": 0.75},
    "2031-05-06 07:08:09,123 - trainer - INFO - Test: Accuracy: 85.5 ± 0.2%": {"test accuracy": 85.5},
    "INFO:lab.fit:test mae 0.5": {"test mae": 0.5},
    "2031-05-06 07:08:09.123 | INFO     | lab.fit:main:12 - test mae 0.5": {"test mae": 0.5},
    "\x1b[1;32mtest acc\x1b[0m: \x1b[1m0.5\x1b[0m": {"test acc": 0.5},
    " 10%|█  | 1/10 [00:01<00:09, 1.0it/s, loss=2.5]\r100%|███| 10/10 [00:10<00:00, 1.0it/s, loss=0.5]": {"loss": 0.5},
    "32/32 [======] - 1s 5ms/step - loss: 0.5 - val_loss: 0.75": {"loss": 0.5, "val loss": 0.75},
    "step 100 | loss 1.25 | step time 3.5ms": {"loss": 1.25},
    "Top-1 acc 70.5 top 5 acc 90.5": {"top1 acc": 70.5, "top5 acc": 90.5},
    "Hits @10: 0.5, NDCG@20 0.25, R^2: -0.5, macro-F1=0.75": {
        "hits@10": 0.5, "ndcg@20": 0.25, "r2": -0.5, "macro f1": 0.75,
    },
    "test loss: nan, val loss: -inf": {"test loss": None, "val loss": None},
    "information loss 0.5": {"information loss": 0.5},
    "Test set: Average loss: 0.25, Accuracy: 45/50 (90%)": {"test average loss": 0.25, "test accuracy": 90},
    "Accuracy of the network on the 500 test images: 55 %": {"test accuracy": 55},
    "[2/5] MAE: Val=0.5 Test=0.75 NLL: Test=1.5": {"val mae": 0.5, "test mae": 0.75, "test nll": 1.5},
    "MAE tree=0.5 +/- 0.1, net=0.25 +/- 0.1": {"mae tree": 0.5, "mae net": 0.25},
    "out/3fa9c1d2e.pt fold3 a81f3c9e test acc: 0.5": {"test acc": 0.5},
    "Best val acc at epoch 12: 0.5": {"best val acc": 0.5},
    "Test acc (%): 81.5": {"test acc": 81.5},
    "epoch-3 test acc 0.5 PSNR: 30.5dB": {"test acc": 0.5, "test psnr": 30.5},
}  # fmt: skip

BLOCKS = {
    "Test results:\n-----\nMRR: 0.5\nHits@1: 0.25\nsaving\nloss: 2.5": {"test mrr": 0.5, "test hits@1": 0.25, "loss": 2.5},
    "[TEST]\nrecall 0.5\nEpoch 2 [aver loss1.5e-01]": {"test recall": 0.5, "aver loss": 0.15},
    "Training...\nAccuracy: 0.5": {"accuracy": 0.5},
    "┃ Test metric ┃ DataLoader 0 ┃\n┡━━╇━━┩\n│ acc │ 0.5 │\n│ test_loss │ 1.5 │": {"test acc": 0.5, "test loss": 1.5},
    "  Validate metric      DataLoader 0\n─────\n   RMSE     4.5\n   R2     0.5": {"validate rmse": 4.5, "validate r2": 0.5},
    "epoch  train_loss  valid_loss\n0  2.5  3.5\n1  1.5  2.25": {"epoch": 1, "train loss": 1.5, "valid loss": 2.25},
    "| Model | Test acc |\n|---|---|\n| forest | 0.5 |\n| net | 0.75 |": {"test forest acc": 0.5, "test net acc": 0.75},
    "Metric  Train  Test\nMAE  0.5  0.75": {"train mae": 0.5, "test mae": 0.75},
    "     precision    recall   support\n\n  0   0.1   0.2   5\n  accuracy     0.5   9\n  macro avg   0.3   0.4   9": {
        "class precision": 0.1, "class recall": 0.2, "class support": 5, "accuracy": 0.5,
        "macro avg precision": 0.3, "macro avg recall": 0.4, "macro avg support": 9,
    },
    "Training wide model:\ntest acc 0.5": {"test acc": 0.5},
    "Training wide model:\ntest acc 0.5\nTraining deep model:\ntest acc 0.75\nTraining wide model:\ntest acc 0.25": {
        "wide test acc": 0.5, "deep test acc": 0.75, "wide repeat test acc": 0.25,
    },
}  # fmt: skip


@pytest.mark.parametrize(("output", "expected"), [*LINES.items(), *BLOCKS.items()])
def test_printed_forms(output, expected):
    assert read(output) == expected
    assert read(output.replace("\n", "\r\n") + "\r\n") == expected


def test_the_last_value_is_kept_in_order_of_last_appearance():
    first, second = read_metrics("loss 3.0\nacc 12.5%\nloss 1.0\n", {}, None)
    assert (first.name, first.percent) == ("acc", True)
    assert (second.name, second.value, second.count, second.text) == ("loss", 1.0, 2, "loss 1.0")


def test_a_pattern_reads_its_last_match():
    assert read("0.1\t0.2\r\n0.3\t0.4\r\n", r"\t(\S+)$") == {"metric": 0.4}
    assert read("nothing", r"got (\S+)") == {}


def test_a_result_is_found_among_long_and_repetitive_output():
    noise = "".join(f"step {step} loss {step / 7:.4f}\n" for step in range(100_000))
    long_lines = "".join(f"{unit * 200_000}\n" for unit in ("a", "1", " ", "a/", "1,", "=", "loss "))
    found = read(f"test acc: 0.5\n{long_lines}{noise}")
    assert (found["test acc"], found["loss"]) == (0.5, round(99_999 / 7, 4))


def test_known_metrics_outlast_the_limit_on_readings():
    names = [f"{a}{b}x" for a in "bcdfghjklmnpqrstvwxz" for b in "bcdfghjklmnpqrstvwxz"]
    found = read("test acc: 0.5\n" + "".join(f"{name}: 1.5\n" for name in names))
    assert len(found) == MOST_READINGS
    assert found["test acc"] == 0.5


@settings(derandomize=True, deadline=None)
@given(
    st.floats(allow_nan=False, allow_infinity=False, width=32),
    st.integers(0, 10**6),
    st.sampled_from(["{!r}", "{:.4f}", "{:.3e}", "{:g}"]),
    st.sampled_from([": ", "=", " ", " = ", ":\t"]),
)
def test_names_do_not_depend_on_values(value, epoch, form, separator):
    shown = form.format(value)
    output = f"Epoch {epoch} val loss{separator}{shown}, test_mae{separator}{shown}"
    assert read(output) == {"val loss": float(shown), "test mae": float(shown)}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"|:=%/,.-@( \n\t\r٣²é", "test", "acc", "0", "1.5", "e999", "nan", "top", "epoch"])
    )
)
def test_any_text_gives_distinct_lower_case_names(pieces):
    names = [reading.name for reading in read_metrics("".join(pieces), {}, None)]
    assert len(set(names)) == len(names)
    assert all(name and name == name.lower() for name in names)


def test_models_keep_their_names_in_long_output():
    log = "step 1 test acc 0.5\n" * 20_000
    assert set(read(f"Model: wide\n{log}Model: deep\n{log}")) == {"wide test acc", "deep test acc"}
