"""A `Scorer` as the reward function of two trainers. `tasks` maps each prompt to its `Task`, or a task's id.

A call should hold whole groups, which are the rollouts of one prompt.
"""

from statistics import fmean


def with_group_means(prompts, scores):
    """A rollout with no reward gets its group's mean, so that it has no advantage to be trained on."""
    known = {prompt: [] for prompt in prompts}
    for prompt, score in zip(prompts, scores, strict=True):
        if score.reward is not None:
            known[prompt].append(score.reward)
    # In a group with no reward at all, any one value gives no advantage.
    means = {prompt: fmean(rewards or [0.0]) for prompt, rewards in known.items()}
    pairs = zip(prompts, scores, strict=True)
    return [means[prompt] if score.reward is None else score.reward for prompt, score in pairs]


def flow_grpo_reward(scorer, tasks, fps):
    def reward(images, prompts, metadata):  # batch x frames x channels x height x width
        scores = scorer.score([tasks[prompt] for prompt in prompts], images, fps=fps)
        return with_group_means(prompts, scores), {}

    return reward


def fastvideo_reward(scorer, tasks, fps):
    def reward(media, prompts):  # batch x channels x frames x height x width
        scores = scorer.score([tasks[prompt] for prompt in prompts], media, fps=fps)
        return media.new_tensor(with_group_means(prompts, scores))

    return reward
