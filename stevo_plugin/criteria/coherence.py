"""Coherence: does the video look like one unbroken recording of one scene?"""

from stevo_plugin.criteria.criterion import BOOLEAN, TEXT, Criterion, Question, hiding_facts

FAULTS = (
    "subject_disappears",
    "subject_reappears",
    "background_cut",
    "state_jump",
    "blackout_reset",
    "teleport",
)

COHERENCE = Criterion(
    name="coherence",
    report_kind="coherence",
    facts=hiding_facts,
    mode="unanimous_true",
    questions=(
        Question(
            name="coherence",
            rubric="coherence.jinja",
            evidence={"main_subject": TEXT, "notes": TEXT, **dict.fromkeys(FAULTS, BOOLEAN)},
            failure="it is not one unbroken scene",
        ),
    ),
)
