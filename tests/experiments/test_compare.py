import csv
import json
import runpy
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

import jaxmed
from jaxmed import JaxmedError, Problem
from jaxmed.evaluation.paired import holm
from jaxmed.experiments import classic
from jaxmed.experiments.bbob import bbob_suite
from jaxmed.experiments.classic import classic_suite
from jaxmed.experiments.figures import cliques
from jaxmed.experiments.ranking import rank_optimizers, signed_rank

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_an_optimizer.py"
MINIMA = [0] * 7 + [-12569.49] + [0] * 5
MINIMA += [0.998, 0.0003075, -1.0316, 0.398, 3, -3.86, -3.32, -10.1532, -10.4028, -10.5363]
BOWL = Problem.around("=a_bowl & co", lambda x: jnp.sum(x**2) + 7, -100, 100, np.zeros(10))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    suite = [BOWL, classic_suite(10)[7]]
    return jaxmed.compare(["woa", "cma-es"], suite, runs=8, evaluations=6010, out=folder), folder


def test_the_classic_minima_are_the_published_ones_and_cannot_be_lowered():
    problems = classic_suite()
    assert [problem.minimum for problem in problems] == pytest.approx(MINIMA, rel=1e-3, abs=1e-25)
    with jax.enable_x64(True):
        for problem in problems[13:]:
            target = np.asarray(problem.upper) / 3
            moved = jax.jit(jax.value_and_grad(problem.moved))
            polished = optimize.minimize(moved, target, (target,), jac=True, tol=1e-14)
            assert polished.fun == pytest.approx(problem.minimum, abs=1e-12)


def test_rewritten_functions_match_their_textbook_form():
    def wall(edge):
        return np.sum(100 * (x - edge) ** 4 * (x > edge) + 100 * (-x - edge) ** 4 * (x < -edge))

    x, pi, sin, cos = np.random.default_rng(0).uniform(-12, 12, 7), np.pi, np.sin, np.cos
    y = 1 + (x + 1) / 4
    first = 10 * sin(pi * y[0]) ** 2 + np.sum((y[:-1] - 1) ** 2 * (1 + 10 * sin(pi * y[1:]) ** 2))
    second = sin(3 * pi * x[0]) ** 2 + np.sum((x[:-1] - 1) ** 2 * (1 + sin(3 * pi * x[1:]) ** 2))
    expected = {
        classic.rastrigin: np.sum(x**2 - 10 * cos(2 * pi * x) + 10),
        classic.ackley: 20
        + np.e
        - 20 * np.exp(-0.2 * np.mean(x**2) ** 0.5)
        - np.exp(np.mean(cos(2 * pi * x))),
        classic.griewank: x @ x / 4000 - np.prod(cos(x / np.sqrt(np.arange(1, 8)))) + 1,
        classic.penalised_1: pi / 7 * (first + (y[-1] - 1) ** 2) + wall(10),
        classic.penalised_2: 0.1 * (second + (x[-1] - 1) ** 2 * (1 + sin(2 * pi * x[-1]) ** 2))
        + wall(5),
        classic.rosenbrock: optimize.rosen(x),
    }
    with jax.enable_x64(True):
        for function, value in expected.items():
            assert jax.jit(function)(x) == pytest.approx(value, rel=1e-13)


def test_a_bbob_optimum_moves_to_its_target():
    problems, target = {p.name: p for p in bbob_suite(3)}, np.array([1.0, -2.0, 3.0])
    assert len(problems) == 24
    by_sign = {"linear_slope": 5, "schwefel": 4.2096874633 / 2, "lunacek": 1.25}
    places = {name: size * np.sign(target) for name, size in by_sign.items()}
    places |= {"rosenbrock": 0.75 * target, "gallagher_21_hi": 0.98 * target}
    with jax.enable_x64(True):
        for name, problem in problems.items():
            if problem.moved:
                moved = jax.jit(problem.moved)
                assert moved(places.get(name, target), target) == pytest.approx(0, abs=1e-8), name
                assert moved(0.123 * target, target) > 0.01, name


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


def test_the_statistics_match_scipy_and_published_values():
    rng = np.random.default_rng(0)
    results = rng.integers(1, 4, (14, 4, 1)) + np.array([0, 0, 5, -0.5])[:, None] + np.zeros(12)
    ranking = rank_optimizers(results)
    friedman = stats.friedmanchisquare(*results[..., 0].T)
    assert (ranking.friedman_statistic, ranking.friedman_p) == pytest.approx(tuple(friedman))
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's example.
    np.testing.assert_array_equal(ranking.verdicts, np.sign(results[:, :1, 0] - results[..., 0]))

    one = rng.normal(size=(1, 2, 20)) + np.array([0, 0.5])[:, None]
    assert rank_optimizers(one).pairwise[0, 1] == pytest.approx(stats.wilcoxon(*one[0]).pvalue)
    tied = np.array([1.0, 1, -1, 2, 2, 3, 0])
    assert signed_rank(tied) == (pytest.approx(stats.wilcoxon(tied).pvalue), 1)
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert cliques(np.array([1, 1.5, 2.2, 2.4, 5]), 1) == [(0, 1), (1, 3)]


def test_optimizers_that_do_not_differ_seldom_win():
    results = np.random.default_rng(0).normal(size=(60, 4, 20))
    assert rank_optimizers(results).verdicts.any(axis=1).mean() <= 0.1
