import csv
import io
import json

import pytest

from tests.support.reference_runs import write_reference_run
from tests.support.simulated_runs import judge_settings, lose_video, save, simulated_run, task_ids

IDS = task_ids(12)


@pytest.fixture
def saved(tmp_path):
    return lambda name, **options: save(simulated_run(name, IDS, **options), tmp_path)


@pytest.fixture
def compare(stevo):
    return lambda *arguments: json.loads(stevo("compare", "--format=json", *arguments)[1])


def places(board):
    return [(each["group"], each["rank"], each["model"]) for each in board["models"]]


def differences(board):
    found = [each for each in board["differences"] if each["metric"] == "task_success"]
    return {(each["model"], each["against"]): each for each in found}


def test_models_are_ranked_and_every_pair_is_tested_with_a_correction(compare, saved):
    board = compare(saved("weak", failing=IDS[:18]), saved("best"), saved("twin"))
    assert places(board) == [(1, 1, "best"), (1, 1, "twin"), (1, 3, "weak")]
    pair = differences(board)["best", "weak"]
    assert (pair["difference"], pair["p_value"], pair["p_adjusted"]) == (0.75, 2 / 2**9, 6 / 2**9)
    assert 0 < pair["ci95"][0] < 0.75 < pair["ci95"][1]
    assert differences(board)["best", "twin"]["p_adjusted"] == 1


def test_many_runs_lead_with_each_against_the_best_and_its_control(stevo, compare, saved):
    runs = [saved("weak", failing=IDS[:18]), saved("close", failing=IDS[:2]), saved("top")]
    assert compare(*runs)["best"] == [
        {"group": 1, "model": "top", "tied": ["close"], "below": ["weak"], "unranked": []}
    ]
    _, header, *rows = (line.split() for line in stevo("compare", *runs)[1].splitlines()[:5])
    assert header[3:5] == ["control", "success"]
    assert [(row[0], row[-1]) for row in rows] == [("top", "best"), ("close", "tied"), ("weak", "below")]
    assert rows[2][1:4] == ["25.0", "100.0", "-75.0"]


def test_a_ranking_without_control_says_so(stevo, saved):
    runs = [saved(name, criteria=["state"]) for name in "ab"]
    assert "Control was not judged" in stevo("compare", *runs)[1]


def test_runs_under_different_protocols_are_not_ranked_together_unless_asked(compare, saved):
    runs = [saved("a", failing=IDS), saved("b", settings=judge_settings("judge-2"))]
    board = compare(*runs)
    assert (places(board), board["differences"]) == ([(1, 1, "a"), (2, 1, "b")], [])
    assert "a and b are not comparable. They differ in judge:" in board["warnings"][0]
    together = compare(*runs, "--allow-protocol-change")
    assert (places(together), together["warnings"]) == ([(1, 1, "b"), (1, 2, "a")], board["warnings"])


def test_the_references_verdicts_are_not_ranked_with_ours(compare, saved, tmp_path):
    theirs = write_reference_run(tmp_path / "theirs", {task_id: {"state_evol": True} for task_id in IDS})
    board = compare(saved("ours", settings=judge_settings("gemini-3.1-pro-preview")), theirs)
    assert (places(board), board["ranked_by"]) == ([(1, 1, "ours"), (2, 1, "theirs")], "state_progress")


def test_seeds_are_one_model_with_a_narrower_interval(compare, saved):
    seeds = [saved(f"s{n}", failing=IDS[8 * n : 8 * n + 8]) for n in range(3)]
    board = compare(saved("single", failing=IDS[:8]), "--seeds", "pooled", *seeds)
    single, pooled = (each["metrics"]["task_success"] for each in board["models"])
    assert (single["rate"], pooled["rate"], pooled["judged"]) == (2 / 3, 2 / 3, 72)
    assert single["ci95"][0] < pooled["ci95"][0] < pooled["ci95"][1] < single["ci95"][1]


def test_unequal_coverage_is_flagged_and_pairs_use_shared_tasks(compare, saved, tmp_path):
    picky = simulated_run("picky", IDS)
    for task_id in IDS[:6]:
        lose_video(picky, task_id)
    board = compare(saved("whole", failing=IDS[:6]), save(picky, tmp_path))
    pair = differences(board)["picky", "whole"]
    assert (pair["difference"], pair["tasks"]) == (0, 18)
    assert "verdicts on different tasks" in board["warnings"][0]


def test_runs_that_share_a_name_go_by_their_paths(compare, tmp_path):
    folders = [save(simulated_run("output_map", IDS), tmp_path / model) for model in "ab"]
    assert [each["model"] for each in compare(*folders)["models"]] == [str(folder) for folder in folders]


def test_published_figures_are_labelled_and_never_ranked(stevo, tmp_path):
    run = simulated_run("mine", task_ids(111)[:221])
    run.dataset_revision = "1" * 40
    folder = save(run, tmp_path)
    rows = list(csv.DictReader(io.StringIO(stevo("compare", folder, "--format=csv")[1])))
    veo = next(row for row in rows if (row["model"], row["metric"]) == ("Veo 3", "state_progress"))
    assert (veo["kind"], veo["value"], veo["rank"]) == ("published", "0.174", "")
    assert "not comparable" in veo["note"]
    assert "for context only" in stevo("compare", folder)[1]
    assert "Veo" not in stevo("compare", folder, "--no-published")[1]


def test_wrong_use_is_explained(stevo, saved):
    first, second = saved("a"), saved("b")
    for arguments, message in (
        ([], "Give the runs"),
        ([first, first], "given 2 times"),
        (["--seeds", first, second], "a name and then the runs"),
        (["--seeds", "m", first, first], "one seed and not two"),
        ([first, "--judge=nobody"], "has no judge"),
        ([first, "--metric=progress"], "Did you mean state_progress"),
        ([first, "--metric=coherence@causal"], "none of these runs has a task in that category"),
    ):
        code, _, err = stevo("compare", *arguments)
        assert (code, message in err) == (4, True)


@pytest.fixture
def camera(tmp_path):
    run = simulated_run("orbit", [*task_ids(12, ("pan",)), *IDS[:2]], failing=IDS)
    run.camera, run.tasks[IDS[0]].digest = True, "as a camera sees it"
    return save(run, tmp_path)


def test_a_camera_model_is_not_paired_on_the_ids_that_happen_to_match(compare, saved, camera):
    board = compare(saved("text"), camera, "--allow-protocol-change")
    assert (len({group for group, *_ in places(board)}), board["differences"]) == (1, [])
    assert any("are not paired" in warning for warning in board["warnings"])


def test_visible_twins_are_never_ranked_with_hidden_tasks(compare, saved, tmp_path):
    twins = simulated_run("twins", task_ids(12, ("00",)))
    for task in twins.tasks.values():
        task.derived = True
    board = compare(saved("hidden"), save(twins, tmp_path), "--allow-protocol-change")
    assert (places(board), board["differences"]) == ([(1, 1, "hidden"), (2, 1, "twins")], [])


def test_a_pair_has_one_interval_whatever_else_is_compared(compare, saved):
    runs = [saved(f"m{scenes}", failing=IDS[: 2 * scenes]) for scenes in (0, 6, 9)]
    alone, among = (differences(compare(*given))["m0", "m6"] for given in (runs[:2], runs))
    assert alone["ci95"] == among["ci95"]
    assert alone["p_adjusted"] <= 0.05 < among["p_adjusted"]


def test_the_mean_is_paired_on_the_questions_that_both_have(compare, saved):
    board = compare(saved("all", failing=IDS), saved("few", failing=IDS, criteria=["coherence", "state"]))
    [mean] = [each for each in board["differences"] if each["metric"] == "mean_pass_rate"]
    assert (mean["difference"], mean["tasks"]) == (0, 24)


def test_a_category_decides_the_ranks_and_the_pairs(compare, saved):
    runs = [saved("a", failing=IDS[:4]), saved("b", failing=IDS[4:6] + IDS[8:9])]
    board = compare(*runs, "--metric=task_success@continuous")
    assert (board["ranked_by"], places(board)[0]) == ("task_success@continuous", (1, 1, "a"))
    assert differences(board)["a", "b"]["tasks"] == 12
    assert places(compare(*runs))[0] == (1, 1, "b")


def test_the_table_by_category_has_two_blocks_in_every_format(stevo, saved, camera):
    seeds = [saved("s0", failing=IDS[:2]), saved("s1")]

    def table(form):
        return stevo("compare", camera, "--by=category", f"--format={form}", "--seeds", "mine", *seeds)[1]

    for form in ("table", "markdown", "latex"):
        text = " ".join(table(form).split())
        assert text.count("Judged by judge-1 (3 votes), under the paper protocol.") == 1
        assert text.index("Text models") < text.index("91.7") < text.index("Camera models")
    assert "{mine} & 91.7 & 100.0 & 95.8 & 100.0 \\\\\n{\\scriptsize 2 seeds} & {\\scriptsize (" in table(
        "latex"
    )
    mine = json.loads(table("json"))["models"][1]
    assert mine["by_category"]["continuous"]["task_success"]["judged"] == 24
    rows = [
        r
        for r in csv.DictReader(io.StringIO(table("csv")))
        if (r["model"], r["metric"]) == ("mine", "task_success")
    ]
    assert [(row["category"], row["n"]) for row in rows] == [
        ("", "48"),
        ("continuous", "24"),
        ("kinematics", "24"),
    ]


def test_another_judge_gets_a_table_of_its_own(stevo, saved):
    out = stevo("compare", saved("a"), saved("b", settings=judge_settings("judge-2")), "--format=latex")[1]
    assert out.count(r"\toprule") == 2


def test_a_name_stays_text_in_latex(stevo, saved):
    out = stevo("compare", "--format=latex", "--seeds", "[a]_b & 5% \\x{y}\n--$#~", saved("a"))[1]
    assert r"{[a]\_b \& 5\% \textbackslash{}x\{y\} -{}-\$\#\textasciitilde{}} &" in out


@pytest.mark.parametrize(
    ("names", "generators", "phrase"),
    [
        (("step500", "step1000"), (None, None), "stevo track"),
        (("a", "b"), ({"model": "m", "step": 1}, {"model": "m", "step": 2}), "stevo track"),
        (("a", "b"), ({"benchmark_prompts": False}, {"benchmark_prompts": True}), "own prompts"),
        (("wan2.1", "wan2.2"), ({"model": "m", "step": 1}, {"model": "n", "step": 2}), None),
    ],
)
def test_what_made_the_videos_is_warned_of(compare, tmp_path, names, generators, phrase):
    runs = [simulated_run(name, IDS) for name in names]
    for run, generator in zip(runs, generators, strict=True):
        run.generator = generator
    warnings = compare(*(save(run, tmp_path) for run in runs))["warnings"]
    assert [phrase in warning for warning in warnings] == [True] * bool(phrase)


def test_a_caption_names_the_models_with_imported_verdicts(stevo, saved, tmp_path):
    mixed = simulated_run("mixed", IDS)
    mixed.active["state"].results[IDS[0]].imported = True
    out = stevo("compare", "--format=latex", saved("own"), save(mixed, tmp_path))[1]
    captions = [line for line in out.splitlines() if line.startswith("\\caption")]
    assert ["under its own rubrics, count for mixed." in each for each in captions] == [False, True]
