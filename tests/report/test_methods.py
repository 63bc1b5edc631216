import pytest

from jaxmed.report import rule_sentence
from jaxmed.report.classes.sentences import patient_sentence
from jaxmed.report.methods import methods, split_sentence


def test_the_paragraph_of_a_stored_run_says_what_was_done(stored_results):
    text = methods(stored_results("run-format-1"))
    for sentence in [
        "We classified images into 3 classes with jaxmed 0.1.0",
        "(recipe tiny, budget quick, seed 0).",
        "The test was on 6 images in 6 groups, which were fold 1.",
        "The final model was fitted on 9 images.",
        "The model dpcnn was a network of type dpcnn trained from scratch, at 10 px.",
        "MGWO chose its learning rate, filters, kernel size, dropout by validation loss,",
        "among at most 4 candidates.",
        "Training drew evenly from the classes, and kept the epoch of least validation loss.",
        "The members' probabilities were averaged equally.",
        "saved by jaxmed 0.2 or earlier",
        "accuracy was 33.3%",
    ]:
        assert sentence in text
    assert "temperature" not in text


def test_folds_and_calibration_are_told_and_a_baseline_is_no_member(stored_results):
    text = methods(stored_results("released-0.2.0/auto"))
    assert "All 72 images in 36 groups were tested once, over 2 folds" in text
    assert "the middle layers of a pretrained tiny-densenet121, at 40 px" in text
    assert "3 were trained, and they voted" in text
    assert "weights fitted out of fold. A temperature" in text
    assert "The model baseline" not in methods(stored_results("released-0.2.0/papers"))


def test_a_task_without_classes_claims_nothing_of_classes_or_intervals(regression):
    text = methods(regression)
    assert text.startswith("We fitted a model for the task regression with jaxmed")
    assert "The model linear was fitted by the learner ridge, with the input variables. " in text
    assert "Training of lvm kept the epoch of least validation loss." in text
    assert text.endswith("On the test images, mae was 4.568, r2 was undefined.")
    regression.metrics["folds"] = {}
    assert split_sentence(regression).endswith("The test was on 41 images in 21 groups.")
    for word in ("class", "probabilit", "interval", "threshold", "None"):
        assert word not in methods(regression)


def test_learners_of_their_own_are_not_said_to_have_trained_in_epochs(stored_results):
    run = stored_results("run-format-1")
    for member in run.description["members"].values():
        member.update(learner="ridge", network=None, histories=None)
    for word in ("epoch", "evenly", "network", "scratch", "voted"):
        assert word not in methods(run)


def test_another_strategy_is_named_in_place_of_the_optimizer(regression):
    usual, member = methods(regression), regression.description["members"]["lvm"]
    member.update(input=None, learner=None)
    member["search"]["strategy"] = "swarm"
    assert methods(regression) == usual
    assert "WOA chose" in usual
    member["search"]["strategy"] = "race"
    assert "the search strategy race chose its learning rate" in methods(regression)
    assert "WOA" not in methods(regression)
    assert "candidates" not in methods(regression)


def test_the_split_owns_up_to_images_without_a_patient(regression):
    regression.description["data"]["ungrouped"] = 1200
    assert "by patient, with duplicates together. 1,200 images had no group" in split_sentence(
        regression
    )
    regression.metrics["split_by"] = "image"
    assert "no patients were given. All 41 images were tested" in split_sentence(regression)
    regression.description["external"] = {}
    assert "41 images of another data set, with nothing fitted" in split_sentence(regression)


@pytest.mark.parametrize(
    ("used", "words"),
    [
        ([0.3], "is 30.0% or more, a threshold chosen on validation data."),
        (
            [0.2, 0.25, 0.4],
            "(20.0% to 40.0%, chosen on validation data; the saved model's is 30.0%).",
        ),
    ],
)
def test_the_rule_gives_the_thresholds_that_made_the_calls(used, words, screening):
    screening.metrics["operating_point"]["thresholds"] = used
    assert rule_sentence(screening.metrics).startswith("An image is called ill if")
    assert rule_sentence(screening.metrics).endswith(words)


def test_patients_with_mixed_labels_get_a_reason_and_no_result():
    metrics = {"split_by": "group", "unit": "slide", "by_patient": {"mixed": 3}}
    assert patient_sentence(metrics).startswith("There is no result by slide, because 3 of them")
