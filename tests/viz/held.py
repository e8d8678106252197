"""A charger that waits for as long as the file that $HOLD names exists, so a test can be slow."""

import os
import time
from pathlib import Path

import gridsim


def wait():
    while Path(os.environ["HOLD"]).exists():
        time.sleep(0.01)


@gridsim.register("held")
class Held(gridsim.Charger):
    def __init__(self, model, index):
        wait()
        super().__init__(model, index)

    def learn(self, reward):
        if Path(os.environ["HOLD"]).exists():  # slow, but the page can look in between days
            time.sleep(0.001)
