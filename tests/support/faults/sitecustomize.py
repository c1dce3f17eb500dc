"""When it is on PYTHONPATH, inject faults into the real engine. A paper's title triggers them."""

import os
import time
from pathlib import Path

from keyphrase.model import engine

clean_title = engine.clean_title


def clean_with_faults(title):
    match title.split(" ", 1):
        case ["RAISE", secret]:
            raise ValueError(secret)
        case ["CRASH"]:
            os._exit(3)
        case ["HOLD", path]:  # block while the file exists
            with Path(path).open("a") as file:
                print("held", file=file)
            while Path(path).exists():
                time.sleep(0.01)
    return clean_title(title)


engine.clean_title = clean_with_faults
