"""The command line, which meets a mishap at its n-th call of some function.

python interrupted.py MISHAP MODULE FUNCTION N ARGUMENT...
"""

import importlib
import itertools
import os
import resource
import signal
import sys

from jaxmed.cli import main
from jaxmed.storage import journal


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


MISHAPS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "ctrl-c": lambda: os.kill(os.getpid(), signal.SIGINT),
    "full disk": fill_the_disk,
}

if __name__ == "__main__":
    mishap, module, path, fatal = sys.argv[1:5]
    *owners, name = path.split(".")
    owner = importlib.import_module(module)
    for part in owners:
        owner = getattr(owner, part)
    original, calls = getattr(owner, name), itertools.count(1)

    def watched(*arguments, **keywords):
        if next(calls) == int(fatal):
            MISHAPS[mishap]()
        return original(*arguments, **keywords)

    setattr(owner, name, watched)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    journal.SECONDS, sys.argv[1:] = 0, sys.argv[5:]
    main()
