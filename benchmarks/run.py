"""Run every speed comparison beside its peer, one after the other.

    python benchmarks/run.py DATA [--rows 3 4]

DATA holds herlev/seven-class.csv. Each row stops with an error if the two sides did not compute
the same thing. The peers are installed on first use. docs/performance.md has the figures.
"""

import argparse
import subprocess
import sys
from pathlib import Path

# They disagree about NumPy's version, so each has an environment.
PEERS = {
    "torch": ["torch", "torchvision", "timm", "optuna"],
    "keras": ["tensorflow", "numpy<2.4"],
    "mealpy": ["mealpy==3.0.3"],
}
ROWS = {
    "1": ("a whole head search", "head_search.py MANIFEST --keras keras"),
    "2": ("heads on cached features", "head_search.py MANIFEST --peers torch"),
    "3": ("trunk features", "trunks.py --peers torch"),
    "4": ("a CNN's training step", "cnn_step.py --peers torch"),
    "5": ("a CNN search", "cnn_search.py MANIFEST --peers torch"),
    "6": ("optimizers", "optimizers.py --peers mealpy"),
    "7": ("vmapped populations", "accelerator.py --peers torch"),
}


def python_of(peer: str, folder: Path) -> Path:
    python, installed = folder / peer / "bin" / "python", folder / peer / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / peer], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peer]], check=True)
        installed.touch()
    return python


def main(data: Path, rows: list[str], peers: Path) -> None:
    failed = []
    for row in rows:
        title, command = ROWS[row]
        script, *words, peer = command.split()
        words = [data / "herlev" / "seven-class.csv" if w == "MANIFEST" else w for w in words]
        print(f"\n== {row}. {title}", flush=True)
        path = Path(__file__).with_name(script)
        if subprocess.run([sys.executable, path, *words, python_of(peer, peers)]).returncode:
            failed.append(row)
    sys.exit(f"these rows failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=[*ROWS])
    parser.add_argument("--peers", type=Path, default=".venv-peers", help="their environments")
    main(**vars(parser.parse_args()))
