"""Compare softmax with one-vs-rest, by predicting how loan applicants are housed."""

from pathlib import Path

import numpy as np
import polars as pl

import oddsmith as od

FEATURES = ["seniority", "age", "expenses", "income", "assets", "debt"]


def main():
    table = pl.read_csv(Path(__file__).with_name("credit.csv"), columns=[*FEATURES, "home"])
    table = table.drop_nulls().sample(fraction=1, shuffle=True, seed=0)
    train, test = table[:3000], table[3000:]
    scaler = od.StandardScaler().fit(train[FEATURES])
    X, X_test = scaler.transform(train[FEATURES]), scaler.transform(test[FEATURES])

    softmax = od.SoftmaxRegressor(penalty=1e-3).fit(X, train["home"])
    one_vs_rest = od.OneVsRest(penalty=1e-3).fit(X, train["home"])
    shares = (train["home"].to_numpy()[:, None] == softmax.classes_).mean(axis=0)
    truth = test["home"].to_numpy()[:, None] == softmax.classes_

    print(f"{'held-out rows':<14}{'log-loss':>10}{'Brier':>10}{'accuracy':>10}")
    for name, p in [
        ("softmax", softmax.predict_proba(X_test)),
        ("one-vs-rest", one_vs_rest.predict_proba(X_test)),
        ("class shares", np.broadcast_to(shares, truth.shape)),
    ]:
        loss = -np.log(p[truth]).mean()
        brier = ((p - truth) ** 2).sum(axis=1).mean()
        accuracy = (p.argmax(axis=1) == truth.argmax(axis=1)).mean()
        print(f"{name:<14}{loss:>10.4f}{brier:>10.4f}{accuracy:>10.4f}")


if __name__ == "__main__":
    main()
