"""Peer effects in public data: an experiment, adoption among doctors, and posts."""

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, print_table, run_studies
from swaynet.datasets import read_answers
from swaynet.inference import fit_peer_effects


def percentages():
    answers = read_answers(
        DATA / "crowds.csv",
        run="task",
        heard="mean.neighbor.time",
        covariates=["network"],
        where={"task": "[5-9]*"},
    )
    solo = answers["network"] == "Solo"
    return answers[solo].drop(columns="heard"), answers[~solo]


def crowds(rng):
    solo, networked = percentages()
    cases = {
        "Solo, taken as hearing each other": solo,
        "Networked, by what they were shown": networked,
        "Networked, taken as hearing their whole group": networked.drop(columns="heard"),
    }
    fits = ((name, fit_peer_effects(answers).comparison) for name, answers in cases.items())
    rows = (
        (name, *t.loc["fit"], t["upper"].get("fresh start", ""), t.at["regression", "estimate"])
        for name, t in fits
    )
    columns = ["Groups", "Estimate", "Lower", "Upper", "Upper, fresh", "Regression"]
    print_table("The crowd experiment", columns, rows)


def next_answer(rng):
    answers = percentages()[1].sort_values("time")
    before = answers.groupby(["agent", "run"])[["opinion", "heard"]].shift()
    change, gap = answers["opinion"] - before["opinion"], before["heard"] - before["opinion"]
    used, errors = (change + gap).notna(), []
    for _, left_out in answers.groupby(answers["run"].str[0]):
        rest = used & ~answers.index.isin(left_out.index)
        pooled = change[rest] @ gap[rest] / (gap[rest] @ gap[rest])
        foretold = fit_peer_effects(answers.drop(left_out.index)).predict(left_out)
        misses = {"No change": change, "One pooled weight": change - pooled * gap}
        misses["swaynet"] = left_out["opinion"] - foretold
        errors.append(pd.DataFrame(misses)[used & ~rest].abs())
    mean = pd.concat(errors).mean()
    rows = zip(mean.index, mean, mean / mean["One pooled weight"], strict=True)
    print_table("The next answer to a question left out", ["Method", "Error", "Ratio"], rows)


def doctors(rng, shuffles=100):
    answers = read_answers(DATA / "doctors" / "adoption.csv")
    answers["group"] = answers["agent"].str.split("_").str[0]
    ties = pd.read_csv(DATA / "doctors" / "ties.csv").set_axis(["speaker", "listener"], axis=1)
    people, claims = answers.drop_duplicates("agent"), []
    for _ in range(shuffles):
        swapped = people.groupby("group")["agent"].transform(
            lambda a: rng.permutation(a.to_numpy())
        )
        names = answers["agent"].map(dict(zip(people["agent"], swapped, strict=True)))
        found = fit_peer_effects(answers.assign(agent=names), ties, outcome="adoption")
        claims.append(found.effects.loc["peers", ["lower", "upper"]] * [1, -1] > 0)
    real = fit_peer_effects(answers, ties, outcome="adoption").effects.loc["peers"]
    columns = ["Estimate", "Lower", "Upper", "Shuffles above 0", "Shuffles below 0"]
    print_table("Doctors", columns, [(*real, *np.mean(claims, axis=0))])


def posts(rng):
    answers = read_answers(DATA / "stance_posts.tsv")
    late = answers["time"] > answers["time"].quantile(0.7)
    earlier = answers.groupby("agent")["opinion"].shift().groupby(answers["agent"])
    guesses = {
        "The last post": earlier.transform(lambda said: said),
        "Her own mean": earlier.transform(lambda said: said.expanding().mean()),
        "Mean of the last 5": earlier.transform(lambda said: said.rolling(5, 1).mean()),
    }
    for alpha in (0.1, 0.2, 0.3, 0.4):
        average = earlier.transform(lambda said, a=alpha: said.ewm(alpha=a).mean())
        guesses[f"Exponential average, {alpha}"] = average
    fit = fit_peer_effects(answers[~late])
    for point in (None, "mean", "median"):
        guesses[f"swaynet, {point or 'default'}"] = fit.predict(answers, point=point)
    errors = pd.DataFrame(guesses).sub(answers["opinion"], axis=0)[late].dropna()
    rows = zip(errors, (errors**2).mean() ** 0.5, errors.abs().mean(), strict=True)
    print_table("The next post", ["Method", "Root mean square error", "Mean absolute error"], rows)


def main():
    if DATA.exists():
        run_studies(__doc__, crowds, next_answer, doctors, posts)
    else:
        print(f"Skipped: the public data are not in {DATA}")


if __name__ == "__main__":
    main()
