"""The options. Each is a pytest flag, an ini key and a keyword of `evaluate`.

Every pytest run imports this file, so it imports nothing.
"""

# The name, the value's placeholder (None for a switch), and the help.
OPTIONS = (
    ("outputs", "DIR", "judge the videos in this folder; repeat it for several seeds of one model"),
    ("tasks", "DIR", "the task folders (default: benchmark/tasks, downloaded when absent)"),
    ("run-dir", "DIR", "results go to DIR/<run name> (default: runs)"),
    ("run-name", "NAME", "the run folder's name (default: the map's stem, else the folder's name)"),
    ("protocol", "NAME", "paper (default) or physics"),
    ("criteria", "LIST", "for example control,state (default: all of the protocol's)"),
    ("extra-criteria", "FILE", "your own criteria, judged beside the benchmark's"),
    ("sample", "N", "a fixed, balanced sample of N tasks"),
    ("pattern", "GLOB", "only the ids that match"),
    ("exclude-baseline", None, "leave out the visible tasks, whose ids end in _00"),
    ("shard", "I/N", "judge part I of N, counted from 1"),
    ("camera", "MODE", "whether the model is camera-controlled: auto (default), on or off"),
    ("download-urls", None, "download the map's http(s) entries"),
    ("judge", "PROVIDER:MODEL", "gemini:, vertex:, openai:, anthropic: or screen; repeat it for a panel"),
    ("criterion-judge", "CRITERION=JUDGE", "another judge for one criterion; repeatable"),
    ("ensemble-size", "N", "votes a judge (default: 3)"),
    ("ensemble-mode", "MODE", "majority, unanimous or unanimous_true (default: by criterion)"),
    ("all-votes", None, "cast every vote, even when the verdict is settled"),
    ("fps", "RATE", "frames a second that the judge sees"),
    ("frames", "N", "how many frames of a video the judge sees, where it is sent frames"),
    ("resolution", "LEVEL", "the detail that the judge sees"),
    ("thinking", "LEVEL", "the judge's thinking level"),
    ("reply-limit", "TOKENS", "the most tokens in one reply, thinking included"),
    ("tier", "TIER", "batch or flex: half the price, and slower"),
    ("wait", "SECONDS", "with the batch tier, leave after this long and keep the jobs (default: to the end)"),
    ("diagnose", None, "one more call for each failed state item, to say how it failed"),
    ("predictions", "RUN", "hold the videos to the processes that this run's judge predicted"),
    ("rubrics", "DIR", "your own prompt templates"),
    ("cache-dir", "DIR", "the vote store (default: <run dir>/.votes)"),
    ("overwrite", None, "vote afresh"),
    ("offline", None, "use stored votes only"),
    ("concurrency", "N", "calls in flight, for the whole run (default: 64)"),
    ("rpm", "N", "calls a minute, for the whole run"),
    ("attempts", "N", "tries for a call that meets a transient fault (default: 10)"),
    ("timeout", "SECONDS", "the longest wait for one call"),
    ("estimate", None, "print the calls and the cost, and exit"),
    ("budget", "USD", "stop before passing this cost"),
    ("prices", "FILE", "your own prices"),
    ("allow-failures", None, "exit 0 when everything was judged, whatever the verdicts"),
    ("min", "METRIC=RATE", "gate: a floor on a rate, or on METRIC@CATEGORY; repeatable"),
    ("baseline", "RUN", "gate: fail on a significant drop against this run; repeat it for several seeds"),
    ("gate-metrics", "LIST", "what the baseline gate tests (default: every question, success, the mean)"),
    ("margin", "METRIC=RATE", "gate: pass only when the drop is shown to be smaller than this; repeatable"),
    ("allow-missing", "N", "tasks without a verdict that a gate tolerates (default: 0)"),
    ("allow-protocol-change", None, "gate: accept a baseline that was judged differently, and record that"),
)
REPEATABLE = ("outputs", "judge", "criterion-judge", "min", "baseline", "margin")
PATHS = tuple(name for name, placeholder, _ in OPTIONS if placeholder in ("DIR", "FILE", "RUN"))
# A second value of one of these is meant to add to the first, so it is refused rather than replace it.
ONCE_ONLY = ("tasks", "criteria", "extra-criteria", "pattern", "rubrics", "prices", "gate-metrics")
