import csv
import json
import runpy
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmed
from jaxmed import JaxmedError, Problem
from jaxmed.experiments.classic import classic_suite

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_an_optimizer.py"
BOWL = Problem.around("=a_bowl & co", lambda x: jnp.sum(x**2) + 7, -100, 100, np.zeros(10))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    suite = [BOWL, classic_suite(10)[7]]
    return jaxmed.compare(["woa", "cma-es"], suite, runs=8, evaluations=6010, out=folder), folder


def test_shifting_shows_the_pull_to_the_origin_in_float64(compared):
    medians = {
        (row["optimizer"], row["shifted"]): row["median"]
        for row in compared[0].summary
        if row["problem"] == BOWL.name
    }
    assert medians["woa", False] < 1e-12
    assert medians["cma-es", True] < 1e-10
    assert 1 < medians["woa", True] < medians["random", True]
    assert jnp.zeros(1).dtype == jnp.float32


def test_the_folder_has_a_row_for_each_run_and_its_tables_agree(compared):
    comparison, folder = compared
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert list(rows[0]) == [
        "optimizer",
        "problem",
        "shifted",
        "seed",
        "evaluations",
        "best_fitness",
    ]
    assert len(rows) == 3 * 3 * 8
    assert {row["evaluations"] for row in rows} == {"6000"}
    assert {(r["problem"], r["shifted"]) for r in rows} == {
        ("'" + BOWL.name, "True"),
        ("'" + BOWL.name, "False"),
        ("F8", "False"),
    }
    first = comparison.summary[0]
    values = [float(row["best_fitness"]) for row in rows[:8]]
    assert (first["mean"], first["deviation"]) == pytest.approx(
        (np.mean(values), np.std(values, ddof=1))
    )
    latex = (folder / "shifted-table.tex").read_text()
    assert rf"=a\_bowl \& co & {first['mean']:.2e} & \textbf" in latex
    saved = json.loads((folder / "comparison.json").read_text())
    assert saved["shifted"] == comparison.statistics["shifted"]
    assert [pdf.read_bytes()[:4] for pdf in folder.rglob("*.pdf")] == [b"%PDF"] * 4
    with pytest.raises(JaxmedError, match="already holds a comparison"):
        jaxmed.compare(["woa"], BOWL, out=folder)


def test_finished_runs_are_kept_after_an_interruption_and_when_an_optimizer_is_added(tmp_path):
    calls = []

    def bowl(points):
        calls.append(None)
        if len(calls) == 2 * 3 + 2:  # Two seeds and three generations make an optimizer's runs.
            raise KeyboardInterrupt
        return (points**2).sum(axis=1)

    suite, options = Problem("bowl", bowl, [-1, -1], 2, jit=False), {"runs": 2, "evaluations": 90}
    with pytest.raises(KeyboardInterrupt):
        jaxmed.compare("woa", suite, out=tmp_path, **options)
    jaxmed.compare("woa", suite, out=tmp_path, **options)
    assert len(calls) == 8 + 6
    extended = jaxmed.compare("woa,gwo", suite, out=tmp_path, **options)
    assert len(calls) == 8 + 6 + 6
    assert extended.results == jaxmed.compare("woa,gwo", suite, **options).results
    with pytest.raises(JaxmedError, match="runs of woa this one drops"):
        jaxmed.compare("gwo,mvo", suite, out=tmp_path, **options)
    with pytest.raises(JaxmedError, match=r"differs in seed \(was 0, now 5\)"):
        jaxmed.compare("woa,gwo,mvo", suite, out=tmp_path, seed=5, **options)


def test_a_function_that_reads_another_value_is_another_problem(tmp_path):
    def suite(shift):
        return Problem("sum", lambda points: points.sum(axis=1) + shift, [0, 0], 1, jit=False)

    jaxmed.compare("woa", suite(0), runs=1, evaluations=30, out=tmp_path)
    with pytest.raises(JaxmedError, match="drops or changes"):
        jaxmed.compare("woa,gwo", suite(1), runs=1, evaluations=30, out=tmp_path)


def test_overwriting_leaves_nothing_of_the_old_comparison(compared, tmp_path):
    folder = shutil.copytree(compared[1], tmp_path / "old")
    plain = Problem("plain", jnp.sum, [0, 0], 1)
    jaxmed.compare("woa", plain, runs=1, evaluations=60, out=folder, overwrite=True)
    assert [file.name for file in folder.glob("*.tex")] == ["unshifted-table.tex"]


def test_a_run_does_not_depend_on_its_company_and_equals_minimize(compared):
    def pick(comparison):
        wanted = {"optimizer": "woa", "problem": BOWL.name, "seed": 3}.items()
        return [row["best_fitness"] for row in comparison.results if wanted <= row.items()]

    alone = jaxmed.compare(["woa"], BOWL, runs=1, seed=3, evaluations=6000)
    assert pick(alone) == pytest.approx(pick(compared[0]), rel=1e-6, abs=1e-12)
    with jax.enable_x64(True):
        result = jaxmed.minimize(
            BOWL.function, BOWL.lower, BOWL.upper, generations=200, key=jax.random.key(3)
        )
    np.testing.assert_allclose(
        alone.views["unshifted"].curves[0, 0, 0] + 7, result.history, rtol=1e-6
    )


def test_every_optimizer_gets_the_same_number_of_evaluations():
    calls = []
    problem = Problem.around(
        "host", lambda x: calls.append(len(x)) or np.abs(x).sum(1), -1, 1, [0, 0], jit=False
    )
    calls.clear()
    jaxmed.compare(["mgwo", "hho"], problem, runs=2, population=5, evaluations=35)
    assert sum(calls) == 3 * 2 * 2 * 35  # Optimizers, shifts, runs and evaluations.


def test_the_tuning_suite_scores_real_training(phantoms, tiny_recipe):
    options = {"runs": 2, "population": 3, "evaluations": 6, "member": "lvm"}
    comparison = jaxmed.compare(["gwo"], "tuning", data=phantoms, recipe=tiny_recipe, **options)
    curves = comparison.views["unshifted"].curves[0]
    np.testing.assert_array_equal(curves[0, :, 0], curves[1, :, 0])
    assert ((curves > 0.3) & (curves < 2)).all()
    assert curves[0, 0, 0] != curves[0, 1, 0]


def test_the_example_is_short_conforms_and_beats_random_search():
    assert len(EXAMPLE.read_text().splitlines()) < 40
    ranks = runpy.run_path(str(EXAMPLE), run_name="__main__")["ranks"]
    assert ranks["Herd"] < ranks["random"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"suite": "cec"}, "unknown suite"),
        ({"suite": "tuning"}, "takes DATA"),
        ({"suite": [BOWL, BOWL]}, "same name"),
        ({"suite": Problem("p", np.linalg.norm, [0, 0], 1)}, "problem p: .*jit=False"),
        ({"suite": Problem("p", jnp.sum, [0, 0], 1, minimum=1)}, "below its minimum"),
        ({"problems": ["F0"]}, "unknown problem 'F0'"),
        ({"optimizers": ["de"], "population": 3}, "population of 3"),
        ({"optimizers": [f"{EXAMPLE}:Flock"]}, "defines no Flock"),
        ({"optimizers": ["SV_CMA_ES"]}, "several populations"),
        ({"evaluations": 10}, "evaluations must be"),
    ],
)
def test_compare_names_a_bad_argument(arguments, message):
    with pytest.raises(JaxmedError, match=message):
        jaxmed.compare(
            **{"optimizers": ["woa"], "suite": BOWL, "runs": 1, "evaluations": 60} | arguments
        )
