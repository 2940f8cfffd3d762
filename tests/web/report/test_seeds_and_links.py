"""The report of an unfinished run and of several seeds, and where its links lead."""

import random
import re
import shutil

import pytest
from playwright.sync_api import expect

from stevo_plugin.cli.main import main
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.spec import GateSpec, Target
from stevo_plugin.reporting.gate import gate_report
from stevo_plugin.runs.failure_modes import MODE_TITLES
from stevo_plugin.web.report.build import build_report
from tests.support.browser import PHONE
from tests.support.samples import write_video
from tests.support.simulated_runs import (
    add_criterion,
    answer,
    leave_open,
    lose_video,
    save,
    simulated_run,
    task_ids,
)
from tests.web.report.reading import tags_of, text_of, videos_of
from tests.web.report.runs import show
from tests.web.review.support import annotate

IDS = task_ids(20, ["curtain"])
ROWS = "#list tbody tr:visible a"


def gated(root, seeds, baselines, metrics=None):
    """Gated as pytest would, so that each seed's summary holds the decision."""
    spec = GateSpec({}, tuple(baselines), (), metrics, {}, allow_missing=0, allow_protocol_change=False)
    gate = gate_report(evaluate_gate(spec, seeds, None)).to_json()
    for run in baselines:
        save(run, root)
    for run in seeds:
        run.gate = gate
    return [save(run, root) for run in seeds]


@pytest.mark.parametrize("reason", ["pending", "cut_off", "stale"])
def test_an_unfinished_metric_shows_its_range_and_no_rate_or_change(tmp_path, reason):
    run = simulated_run("new", IDS, failing=IDS[:2])
    leave_open(run, "state", IDS[10:], reason)
    page = build_report(save(run, tmp_path), baselines=[save(simulated_run("old", IDS), tmp_path)])
    assert re.search(
        r"State progress [^%]* Unfinished It will end from 40.0 to 90.0%", text_of(page, "scores")
    )
    assert "80.0%" not in text_of(page)
    assert 'data-metric="state_progress"' not in page.read_text()
    assert 'data-metric="coherence"' in page.read_text()
    assert f"any.{reason}" in tags_of(page)[IDS[10]]


def test_one_seed_of_a_gated_model_brings_the_others_and_the_baselines(tmp_path):
    seeds = [simulated_run("new0", IDS, failing=IDS[:10]), simulated_run("new1", IDS, failing=IDS[:16])]
    folders = gated(tmp_path, seeds, [simulated_run(f"old{seed}", IDS) for seed in (0, 1)])
    page = build_report(folders[1])
    assert page.parent == folders[1]
    assert "35.0% 14/40" in text_of(page, "scores")
    assert "Against old0 + old1" in text_of(page)
    assert "State progress 16 worse · 0 better · of 20 \N{MINUS SIGN}65.0" in text_of(page, "changes")
    assert "state_progress.passed" in tags_of(page)[f"{IDS[12]}@new0"]
    assert "state_progress.failed" in tags_of(page)[f"{IDS[12]}@new1"]

    shutil.rmtree(folders[0])
    assert "The gate pooled the seeds new0, new1" in text_of(build_report(folders[1]))


def test_a_flip_among_unequal_seeds_opens_on_the_two_videos_that_show_it(tmp_path, visit):
    seeds = [simulated_run("new0", IDS), simulated_run("new1", IDS, failing=IDS[:1])]
    old = [simulated_run(f"old{seed}", IDS, failing=IDS[:1] if seed == 1 else ()) for seed in range(3)]
    page = visit(build_report(gated(tmp_path, seeds, old)[0]).as_uri()).page
    page.click("#changes [data-metric=state_progress] >> text=1 worse")
    expect(page.locator(ROWS)).to_have_text([f"{IDS[0]}@new1"])
    page.click("text=See the 1 flipped task")
    expect(page.locator("dialog .both h3")).to_have_text(["Baseline old0", "This run new1"])
    expect(page.locator("dialog [data-jump=state_evol] .change")).to_have_text("Worse")


def test_no_check_of_an_unfinished_gate_leads_to_an_empty_list(tmp_path):
    run = leave_open(simulated_run("new", IDS, failing=IDS[:2]), "state", IDS[19:], "pending")
    page = build_report(*gated(tmp_path, [run], [simulated_run("old", IDS)]))
    checks = re.search(r'class="checks".*?</ul>', page.read_text(), flags=re.DOTALL)[0]
    linked = re.findall(r"criterion=(\w+)&amp;change=worse", checks)
    assert linked == ["state_progress"]
    assert "state_progress.worse" in tags_of(page)[IDS[0]]


def test_a_gate_is_not_shown_over_seeds_that_it_did_not_see(tmp_path):
    [first] = gated(tmp_path, [simulated_run("new0", IDS)], [simulated_run("old", IDS)])
    assert main(["report", str(first), str(save(simulated_run("new1", IDS, failing=IDS), tmp_path))]) == 0
    text = text_of(first / "report.html")
    assert ("Gate " in text, "50.0% 20/40" in text) == (False, True)


def test_a_change_has_the_gates_interval_and_the_colour_of_its_decision(tmp_path):
    run = simulated_run("new", IDS, failing=IDS[:14])
    [folder] = gated(
        tmp_path, [run], [simulated_run("old", IDS)], (Target("coherence"), Target("state_progress"))
    )
    source = build_report(folder).read_text()
    colours = dict(re.findall(r'data-metric="(\w+)".*?<g class="own (\w*)"', source, flags=re.DOTALL))
    assert (colours["state_progress"], colours["coherence"]) == ("worse", "")
    [(low, high)] = [each["ci95"] for each in run.gate["comparisons"] if each["metric"] == "state_progress"]
    assert f"{100 * low:+.1f} to {100 * high:+.1f}".replace("-", "\N{MINUS SIGN}") in source


def test_on_a_phone_the_failed_metric_comes_first_and_leads_to_its_flipped_tasks(tmp_path, visit):
    run = answer(simulated_run("new", IDS), "coherence", IDS[:15], good=False)
    [folder] = gated(tmp_path, [run], [simulated_run("old", IDS)])
    page = visit(build_report(folder).as_uri(), viewport=PHONE).page
    first = page.locator("#gate .checks li").first
    expect(first.locator(".chip")).to_have_text("Failed")
    coherence = page.locator("#gate .checks a", has_text="Coherence")
    expect(coherence).to_be_in_viewport()
    coherence.click()
    expect(page.locator(ROWS)).to_have_text(IDS[:15])


@pytest.fixture
def with_twins(tmp_path):
    ids = ["ice_cardboard", "ice_curtain", "ice_lightoff"]
    run = simulated_run("new", ids, failing=ids[1:])
    show(run, "ice_curtain", write_video(tmp_path / "hidden.mp4", seed=1))
    twins = simulated_run("twins", ["ice_00"])
    twins.tasks["ice_00"].derived = True
    show(twins, "ice_00", write_video(tmp_path / "visible.mp4", seed=2))
    return save(run, tmp_path), save(twins, tmp_path)


def test_a_published_mixed_scene_opens_on_its_failure_with_the_twin_playing_beside_it(with_twins, visit):
    folder, twins = with_twins
    build_report(folder, visible=[twins])
    build_report(folder, copy_videos=True)
    published = folder.rename(twins / "published")
    for original in twins.parent.glob("*.mp4"):
        original.unlink()
    page = visit((published / "report.html").as_uri()).page
    expect(page.locator("#hiding .figure").nth(1)).to_contain_text("33.3% 1 scene")
    page.click("#hiding [data-group=fails_only_hidden] td a")
    expect(page.locator("#task-title")).to_have_text("ice_curtain")
    expect(page.locator("dialog .both h3")).to_have_text(["In full view twins", "Hidden new"])
    page.click("text=Play both from the start")
    page.wait_for_function("() => [...document.querySelectorAll('video')].every((v) => v.currentTime > 0)")


def test_a_cost_of_hiding_that_waits_for_a_verdict_does_not_say_that_no_scene_has_one(tmp_path):
    run = leave_open(
        simulated_run("new", ["ice_cardboard", "ice_curtain"]), "state", ["ice_curtain"], "pending"
    )
    twins = simulated_run("twins", ["ice_00"])
    text = text_of(build_report(save(run, tmp_path), visible=[save(twins, tmp_path)]), "hiding")
    assert "waits for 1 state verdict" in text
    assert "No scene" not in text
    assert "0 scenes" not in text


def test_publishing_keeps_the_hiding_section_and_copies_the_twins(with_twins, capsys):
    folder, twins = with_twins
    page = build_report(folder, visible=[twins])
    assert main(["report", str(folder), "--copy-videos"]) == 0
    assert "Fails only when hidden 1 ice" in text_of(page, "hiding")
    assert [video.parent for video in set(videos_of(page))] == [folder / "report_videos"] * 2

    shutil.rmtree(twins)
    assert main(["report", str(folder), "--copy-videos"]) == 0
    assert "--visible twins" in capsys.readouterr().err
    assert len(list((folder / "report_videos").iterdir())) == 2


def mixed_run(name, ids):
    """Every kind of verdict, and of its absence."""
    chance = random.Random(name)
    run = add_criterion(simulated_run(name, ids), "blurred", failing=ids[::7])
    for question in run.protocol.questions:
        answer(run, question, chance.sample(ids, len(ids) // 4), good=False)
    for result in run.active["state"].results.values():
        if result.status == "failed":
            result.modes = chance.sample(list(MODE_TITLES["state"]), chance.randint(0, 1))
    return run


def counted_links(page):
    """Each one's address, its count, what it opens, and whether it was understood. A change counts tasks."""
    # Laying the list out after each link would be most of the work, and no count depends on it.
    page.evaluate("document.body.style.display = 'none'")
    return page.evaluate("""() => [...document.querySelectorAll("main a[href^='#']:not([data-section])")]
        .filter((link) => !link.closest("#list, #errors"))
        .map((link) => [link, (link.closest("#modes .name") ?? link).textContent.match(/\\d+/)])
        .filter(([, count]) => count)
        .map(([link, count]) => {
            history.replaceState(null, "", link.hash);
            dispatchEvent(new PopStateEvent("popstate"));
            const unit = link.closest("#changes") ? "taskId" : "task";
            const rows = [...document.querySelectorAll("#list tbody tr:not([hidden])")];
            const shown = new Set(rows.map((row) => row.dataset[unit])).size;
            return [link.hash, Number(count[0]), shown, document.getElementById("unknown").hidden];
        })""")


def test_every_counted_link_of_a_whole_benchmark_opens_exactly_that_many_tasks(tmp_path, visit):
    ids = task_ids(74, ["curtain", "lightoff", "cardboard"])[:221]
    run = mixed_run("new", ids)
    answer(run, "trigger_applied", ids[::2], "by rule")
    leave_open(run, "blurred", ids[3:9], "pending")
    leave_open(run, "blurred", ids[20:24], "cut_off")
    for task_id in ids[30:33]:
        leave_open(run, "control", [task_id], "error")
    lose_video(run, ids[40])
    for task_id in ids[50:56]:
        annotate(run, task_id, "simulated", queue=None, artifact=True, coherence=False)
    folder = save(run, tmp_path)
    page = visit(build_report(folder, baselines=[save(mixed_run("old", ids), tmp_path)]).as_uri()).page

    found = counted_links(page)
    assert len(found) > 60
    assert "#criterion=mean_pass_rate&change=worse" in [address for address, *_ in found]
    assert [each for each in found if each[1] != each[2] or not each[3]] == []


def test_every_counted_link_of_unequal_seeds_opens_exactly_what_it_counts(tmp_path, visit):
    seeds = [mixed_run(f"new{seed}", IDS[:8]) for seed in range(2)]
    folders = gated(tmp_path, seeds, [mixed_run(f"old{seed}", IDS[:8]) for seed in range(3)])
    found = counted_links(visit(build_report(folders[0]).as_uri()).page)
    assert len(found) > 30
    assert [each for each in found if each[1] != each[2] or not each[3]] == []
