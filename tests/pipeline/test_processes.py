"""Real processes: killed and resumed, spread over devices, and joined over loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxmed
from jaxmed import JaxmedError
from jaxmed.pipeline import fitting
from jaxmed.training import step

RECIPE = """
[members.pixels]
network = "dense-head"
image_size = 8
fixed = { units = 8, batch_size = 16 }
space = { learning_rate = { log = [1e-3, 1e-1] }, dropout = { real = [0, 0.5] } }
search = { optimizer = "gwo", population = 5, generations = 2 }
search_epochs = 2
stages = [{ epochs = 3 }, { epochs = 3, rate = 0.5, plateau = 1 }]
"""
TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    file = tmp_path_factory.mktemp("processes") / "recipe.toml"
    file.write_text(RECIPE)
    return file


@pytest.fixture(scope="module")
def unbroken(config, phantoms):
    jaxmed.fit(phantoms, config=config, out=config.parent / "run")
    return config.parent / "run"


def start(*arguments, cwd, **environment):
    command, pipe = [sys.executable, *map(str, arguments)], subprocess.PIPE
    return subprocess.Popen(
        command, cwd=cwd, env=os.environ | environment, stdout=pipe, stderr=pipe, text=True
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode, output, errors


@pytest.fixture
def results(read_rows, probabilities):
    """A function from a run folder to every fitness and probability in it."""

    def read(run):
        fitness = [float(row["fitness"]) for row in read_rows(run / "trials.csv")]
        return np.array([*fitness, *np.ravel(probabilities(read_rows(run / "predictions.csv")))])

    return read


def test_the_same_command_carries_on_after_each_mishap(
    config, phantoms, unbroken, results, tmp_path
):
    mishaps = [
        ("kill", "pathlib", "Path.write_text", 1, -9),  # Between a shard of the cache and its keys.
        (
            "kill",
            "orbax.checkpoint._src.path.atomicity",
            "AtomicRenameTemporaryPath.finalize",
            13,
            -9,
        ),
        ("full disk", "jaxmed.storage.journal", "save_arrays", 3, 1),
        ("ctrl-c", "jaxmed.training.step", "restart", 1, 130),
        ("kill", "jaxmed.pipeline.fitting", "save_pages", 1, -9),
        ("kill", "os", "abort", 1, 0),  # It is never called.
    ]
    for *mishap, expected in mishaps:
        command = TESTS / "interrupted.py", *mishap, "fit", phantoms, "--config", config
        status, _, errors = finish(
            start(*command, cwd=tmp_path, JAXMED_CACHE=str(tmp_path / "cache"))
        )
        assert status == expected, errors
        assert ("error: cannot write" if mishap[0] == "full disk" else "") in errors
        assert "jaxmed/cli" not in errors  # No traceback of ours.
    assert "Carrying on" in errors
    (run,) = (tmp_path / "runs").iterdir()
    np.testing.assert_array_equal(results(run), results(unbroken))
    assert {file.name for file in run.iterdir()} == {file.name for file in unbroken.iterdir()}


def test_resuming_repeats_no_epoch_and_takes_only_the_same_job(
    config, phantoms, unbroken, results, tmp_path, monkeypatch
):
    epochs, train = [], step.train

    def counted(*arguments):
        epochs.append(None)
        if len(epochs) == 2 * 10 + 5:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(step, "train", counted)
    monkeypatch.setattr(fitting, "save_pages", lambda *_: None)
    monkeypatch.setattr("jaxmed.storage.journal.SECONDS", 0)
    options = {"config": config, "out": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        jaxmed.fit(phantoms, **options)
    for changes, named in [
        ({"seed": 1}, r"seed \(was 0, now 1\)"),
        ({"population": 6}, r"member pixels search population \(was 5, now 6\)"),
        ({"rename": {"ring": "a ring"}}, "data labels"),
    ]:
        with pytest.raises(JaxmedError, match=f"differs in {named}"):
            jaxmed.fit(phantoms, **options, **changes)
    jaxmed.fit(phantoms, **options)
    assert len(epochs) == 2 * 10 + 6 + 1
    np.testing.assert_array_equal(results(tmp_path), results(unbroken))


def test_a_damaged_program_is_compiled_and_saved_again(unbroken, results, phantoms, tmp_path):
    command = "-m", "jaxmed", "predict", unbroken, phantoms
    expected = finish(start(*command, cwd=tmp_path, JAXMED_CACHE=str(tmp_path)))
    program = min(tmp_path.glob("programs/jit_predict-*"))
    os.truncate(program, 50)
    status, output, errors = finish(start(*command, cwd=tmp_path, JAXMED_CACHE=str(tmp_path)))
    assert (status, output, "Warning" in errors) == (0, expected[1], False)
    assert program.stat().st_size > 50


def test_three_devices_give_what_one_does(config, phantoms, unbroken, results, tmp_path):
    """Five candidates do not divide among them."""
    command = "-m", "jaxmed", "fit", phantoms, "--config", config, "--schedule", "vmapped"
    environment = {"JAX_NUM_CPU_DEVICES": "3", "JAX_DUMP_IR_TO": str(tmp_path / "programs")}
    status, _, errors = finish(start(*command, "--out", "run", cwd=tmp_path, **environment))
    assert (status, "On 3 × cpu" in errors) == (0, True), errors
    programs = [file.read_text() for file in (tmp_path / "programs").glob("*jit_train*")]
    assert any("num_partitions = 3" in text for text in programs)
    np.testing.assert_allclose(results(tmp_path / "run"), results(unbroken), rtol=1e-3, atol=1e-5)


def test_two_processes_under_slurm_give_what_one_does(
    config, phantoms, unbroken, results, tmp_path
):
    """Each has two devices and a working folder of its own, and they share an empty cache."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "localhost", "SLURM_NTASKS": "2"}
    job |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    job |= {"JAX_NUM_CPU_DEVICES": "2", "JAXMED_CACHE": str(tmp_path / "cache")}
    command = "-m", "jaxmed", "fit", phantoms, "--config", config, "--schedule", "vmapped"
    processes = []
    for rank in "01":
        (tmp_path / rank).mkdir()
        place = {"SLURM_PROCID": rank, "SLURM_LOCALID": rank, "cwd": tmp_path / rank}
        processes.append(start(*command, "--distributed", "--out", "run", **job, **place))
    try:
        lead, other = map(finish, processes)
    finally:
        processes[1].kill()
    assert (lead[0], other[0]) == (0, 0), lead[2] + other[2]
    assert "in each of 2 processes" in lead[2]
    assert "Saved in" not in other[1]
    assert not any((tmp_path / "1").iterdir())
    np.testing.assert_allclose(results(tmp_path / "0/run"), results(unbroken), rtol=1e-3, atol=1e-5)
