"""A small table of made-up loans."""

import numpy as np
import pandas as pd


def loans(n=400, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(20, 70, n),
            "income": random.lognormal(3, 0.5, n).round(2),
            "home": random.choice(["own", "rent", "it's other"], n),
        }
    )
    score = 1.5 - 0.03 * frame.age - 0.04 * frame.income + (frame.home == "rent")
    noisy = score + random.logistic(size=n)
    return frame.assign(
        status=np.where(noisy > 0, "late", "fine"),
        grade=np.where(noisy > 1, "c", np.where(noisy > -1, "b", "a")),
    )
