import numpy as np

from jaxmed.evaluation import (
    label_patients,
    pool_patients,
)


def test_a_patient_is_positive_if_any_image_is_and_is_judged_by_the_most_suspicious():
    patients, labels = list("zzzzyyyx"), np.array([0, 0, 0, 2, 1, 0, 1, 0])
    assert label_patients(labels, patients, positive=[2]).tolist() == [2, 1, 0]
    risk = np.array([0.1, 0.0, 0.9, 0.2, 0.3, 0.4, 0.1, 0.5])
    first, pooled = pool_patients(np.c_[1 - risk, risk], patients, risk)
    assert (first.tolist(), pooled[:, 1].tolist()) == ([0, 4, 7], [0.9, 0.4, 0.5])
