"""A metric's one name for people is its key with spaces. Options and files take the key."""


def metric_name(key: object) -> str:
    """`key` is a metric, or a gate's target, such as `state_progress@kinematics`."""
    metric, _, category = str(key).partition("@")
    name = metric.replace("_", " ")
    return f"{name} ({category})" if category else name
