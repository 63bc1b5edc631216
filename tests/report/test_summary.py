import io

from rich.console import Console
from scipy import stats

from jaxmed.report import summary


def lines(metrics):
    Console(file=(file := io.StringIO()), width=200).print(summary(metrics))
    return [" ".join(line.split()) for line in file.getvalue().splitlines()]


def test_a_threshold_is_summed_up_by_its_calls(screening):
    printed, auc = lines(screening.metrics), 1 - 2 * 1 / (8 * 12)  # Two pairs are out of order.
    row = printed.index(f"lvm 75.0 91.7 {100 * auc:.1f} 85.0")
    low, high = stats.binomtest(6, 8).proportion_ci()
    assert printed[row + 1].startswith(f"{100 * low:.0f}–{100 * high:.0f} ")
    assert any(line.startswith("north 20 8 75.0 ") for line in printed)
    counts = "6 of 8 positive images were found, and 1 of 12 negative ones were called positive."
    assert any(line.startswith(f"{counts} Precision was 85.7%") for line in printed)


def test_a_stored_run_has_a_row_for_each_class(stored_results):
    printed = lines(stored_results("released-0.2.0/auto").metrics)
    assert "Pooled over 2 folds: 72 images, split by group" in printed
    for name, found in [("healthy", 22), ("ring", 23), ("solid", 23)]:
        assert any(line.startswith(f"{name} {100 * found / 24:.1f} ") for line in printed)


def test_any_other_task_is_summed_up_by_model_fold_and_subgroup(regression):
    printed = [line for line in lines(regression.metrics) if line.strip("─")]
    assert " ".join(printed).startswith("Pooled over 2 folds: 41 images, split by patient")
    assert printed[printed.index("model mae r2") :] == [
        "model mae r2",
        "lvm 5.5 0.25",
        "linear 6 undefined",
        "ensemble 4.568 undefined",
        "the mean 1235 -0.01",
        "baseline",
        "vgg16",
        "skipped",
        "fold images mae r2",
        "fold 1 20 5 0.1",
        "fold 2 21 6 0.2",
        "site images mae r2",
        "north 41 7 0.7",
        "Few patients.",
    ]


def test_a_users_text_is_not_taken_for_markup(regression):
    scores = {"[/b]": 1.0}
    regression.metrics.update(scores, members={"[red]": scores}, warnings=["[/u]"])
    regression.metrics["by"] = {"[/i]": {"[/]": {"images": 2, **scores}}}
    assert {"[red] 1", "[/i] images [/b]", "[/] 2 1", "[/u]"} <= {*lines(regression.metrics)}
