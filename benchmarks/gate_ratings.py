"""The simulation's shares, fitted to people's ratings of six video models, and the gate replayed on them.

Run: python -m benchmarks.gate_ratings RATINGS.json [--shuffles N]. The ratings are those of the annotators of
VideoScience-Bench (github.com/hao-ai-lab/VideoScience), as {prompt: {question: {model: [a rating for each of
three generations]}}}. The top rating, 4, counts as a pass. Each prompt is a scene of one task.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.stats import norm

from benchmarks.simulated_models import QUESTIONS, Answers, Tasks, decision

GENERATIONS = 3
STAND_INS = {
    "observation_control": "dynamism",
    "action_control": "prompt_consistency",
    "physical_plausibility": "immutability",
    "coherence": "coherence",
    "state_progress": "expected_phenomenon",
}
"""For each of our metrics, the rated question that stands in for it."""
Ratings = NDArray[np.bool_]
"""Whether each passes, by model, question, prompt and generation."""


def read_ratings(path: Path) -> Ratings:
    """The models that are fully rated on most prompts, and the prompts on which all of them are."""
    rated = json.loads(path.read_bytes())
    questions = [STAND_INS[name] for name in QUESTIONS]

    def is_whole(prompt: str, model: str) -> bool:
        given = [rated[prompt].get(each, {}).get(model, []) for each in questions]
        return all(len(each) == GENERATIONS and None not in each for each in given)

    names = sorted({model for prompt in rated.values() for each in prompt.values() for model in each})
    models = [model for model in names if sum(is_whole(prompt, model) for prompt in rated) > len(rated) / 2]
    prompts = [prompt for prompt in rated if all(is_whole(prompt, model) for model in models)]
    ratings = [[[rated[p][question][model] for p in prompts] for question in questions] for model in models]
    return np.array(ratings) == 4


def correlations(ratings: Ratings) -> dict[tuple[bool, str], tuple[float, float]]:
    """Of the answers and of the scores behind them, by whether the question is the same and what else is."""
    models, questions, _, generations = ratings.shape
    keys = list(np.ndindex(models, questions, generations))
    columns = np.array([ratings[model, question, :, generation] for model, question, generation in keys])
    groups: dict[tuple[bool, str], list[tuple[int, int]]] = {}
    for first, second in combinations(np.flatnonzero(columns.any(axis=1)), 2):
        ours, theirs = keys[first], keys[second]
        shared = "prompt"
        if ours[0] == theirs[0]:
            shared = "video" if ours[2] == theirs[2] else "model"
        groups.setdefault((ours[1] == theirs[1], shared), []).append((first, second))
    return {key: _correlation(*columns[np.array(pairs).T]) for key, pairs in groups.items()}


def _correlation(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> tuple[float, float]:
    """Each row of one is paired with that of the other. The second figure is the pooled tetrachoric one."""
    rates = first.mean(axis=1), second.mean(axis=1)
    both = (first & second).mean(axis=1)
    plain = (both - rates[0] * rates[1]) / (first.std(axis=1) * second.std(axis=1))
    points, weights = np.polynomial.hermite_e.hermegauss(40)

    def excess(shared: float) -> float:
        chances = [
            norm.cdf((norm.ppf(r)[:, None] - shared**0.5 * points) / (1 - shared) ** 0.5) for r in rates
        ]
        return float((chances[0] * chances[1] @ weights).sum() / weights.sum() - both.sum())

    return float(plain.mean()), brentq(excess, 0, 0.95)


def show_fit(ratings: Ratings) -> None:
    found = correlations(ratings)
    for (same_question, shared), (plain, _) in sorted(found.items()):
        questions = "one question" if same_question else "two questions"
        print(f"Correlation of {questions}, same {shared}: {plain:.2f}")
    whole = np.diff([0, found[True, "prompt"][1], found[True, "model"][1], 1])
    common = np.diff([0, *(found[False, shared][1] for shared in ("prompt", "model", "video"))])
    for name, of_all, in_common in zip(("Difficulty", "Model", "Luck"), whole, common, strict=True):
        print(f"{name}: {in_common:.3f} of the variance in common, {of_all - in_common:.3f} a question's own")


def shuffled(ratings: Ratings, rng: np.random.Generator) -> Ratings:
    """The first generation is rated higher, so each prompt's videos are put in a new order."""
    models, _, prompts, _ = ratings.shape
    order = rng.random((models, 1, prompts, GENERATIONS)).argsort(axis=3)
    return np.take_along_axis(ratings, order, axis=3)


def equal_pairs(ratings: Ratings) -> Iterator[tuple[Answers, Answers]]:
    for model in ratings:
        for old, new in permutations(range(GENERATIONS), 2):
            yield model[:, :, [old]], model[:, :, [new]]


def replay(ratings: Ratings, shuffles: int) -> None:
    rng, prompts = np.random.default_rng(0), ratings.shape[2]
    worse = _worse_models(ratings)
    for size in (10, 40, 85, prompts):
        tasks = Tasks([1] * size)
        outcomes: dict[str, Counter[str]] = {}
        for _ in range(shuffles):
            sample = shuffled(ratings, rng)[:, :, rng.permutation(prompts)[:size]]
            cases = {
                "equal models": list(equal_pairs(sample)),
                "20 points worse": [(sample[old, :, :, :1], sample[new, :, :, :1]) for old, new in worse],
                "20 points worse, three seeds": [(sample[old], sample[new]) for old, new in worse],
            }
            for name, pairs in cases.items():
                outcomes.setdefault(name, Counter()).update(decision(tasks, *pair) for pair in pairs)
        for name, counts in outcomes.items():
            figures = ", ".join(f"{counts[each]} {each}" for each in ("passed", "inconclusive", "failed"))
            print(f"{size} prompts, {name}: {figures}")


def _worse_models(ratings: Ratings) -> list[tuple[int, int]]:
    """The pairs in which, over all their ratings, the second model is 20 points worse in some question."""
    rates = ratings.mean(axis=(2, 3))
    return [(a, b) for a, b in permutations(range(len(rates)), 2) if (rates[a] - rates[b]).max() >= 0.2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings", type=Path)
    parser.add_argument("--shuffles", type=int, default=10)
    args = parser.parse_args()
    ratings = read_ratings(args.ratings)
    print(f"{len(ratings)} models, {ratings.shape[2]} prompts")
    show_fit(ratings)
    replay(ratings, args.shuffles)


if __name__ == "__main__":
    main()
