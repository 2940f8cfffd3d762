"""Best-of-four with no key: the free `screen` judge picks out a simulated model's faithful rollouts.

python examples/training/best_of_four.py
"""

from stevo_plugin.api import Scorer, Task
from stevo_plugin.probes.simulated import simulated_frames

FPS = 8
TASKS = {
    "hourglass_cardboard": Task(
        "A sheet of cardboard hides the hourglass, then is lowered.", hiding="blocker"
    ),
    "melting_ice_lightoff": Task(
        "The lights go out on the melting ice, then come back on.", hiding="darkness"
    ),
}


def best_of(scorer, task, rollouts):
    """The place of the best rollout, or None if the judge gave no verdict on any."""
    scores = scorer.score(task, rollouts, fps=FPS)
    rewards = {place: score.reward for place, score in enumerate(scores) if score.reward is not None}
    return max(rewards, key=rewards.get, default=None)


def main():
    with Scorer(judge="screen") as scorer:
        for number, (name, task) in enumerate(TASKS.items()):
            # In place of your model: one that keeps the hidden world running once in four tries.
            faithful = [seed == (number + 2) % 4 for seed in range(4)]
            rollouts = [
                simulated_frames(name, skill=float(faithful[seed]), seed=seed, fps=FPS) for seed in range(4)
            ]
            best = best_of(scorer, task, rollouts)
            print(f"{name}: picked rollout {best}; the faithful one is {faithful.index(True)}")


if __name__ == "__main__":
    main()
