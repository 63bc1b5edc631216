"""Optuna's TPE with its median pruner, on PyTorch, with a trial on each core."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import optuna
import torch
from torch_networks import adam, descend, logits, own_layout

FOLDER = Path(sys.argv[1])
JOB = json.loads((FOLDER / "job.json").read_text())
STARTS = {
    file.stem: {name: torch.tensor(array) for name, array in np.load(file).items()}
    for file in FOLDER.glob("*.npz")
}
DATA = STARTS.pop("arrays")
torch.set_flush_denormal(True)
torch.set_num_threads(1)
optuna.logging.set_verbosity(optuna.logging.ERROR)


def train(values: dict, trial: optuna.Trial | None = None) -> float:
    weights = own_layout(STARTS[" ".join(str(values[name]) for name in JOB["choices"])])
    optimizer = adam(weights, values["learning_rate"])
    for epoch, order in enumerate(DATA["epochs"]):
        for rows in order.split(JOB["batch_size"]):
            outputs = logits(weights, DATA["training"][rows], values["dropout"])
            descend(optimizer, outputs, DATA["training_labels"][rows])
        with torch.no_grad():
            outputs = torch.cat([logits(weights, x) for x in DATA["validation"].split(32)])
            loss = torch.nn.functional.cross_entropy(outputs, DATA["validation_labels"]).item()
        if trial and epoch < len(DATA["epochs"]) - 1:
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
    return loss


def objective(trial: optuna.Trial) -> float:
    values = {name: trial.suggest_categorical(name, own) for name, own in JOB["choices"].items()}
    values["learning_rate"] = trial.suggest_float("learning_rate", *JOB["learning_rate"], log=True)
    return train(values | {"dropout": trial.suggest_float("dropout", *JOB["dropout"])}, trial)


torch.manual_seed(JOB["seed"])
probe = train(JOB["probe"])  # It also warms PyTorch up.
study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=JOB["seed"]),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=1),
)
began = time.time()
study.optimize(objective, JOB["trials"], n_jobs=len(os.sched_getaffinity(0)))
found = study.best_trial.datetime_complete.timestamp() - began
print(
    json.dumps(
        {"loss": study.best_value, "found": found, "whole": time.time() - began, "probe": probe}
    )
)
