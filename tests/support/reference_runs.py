"""Run folders in the shapes that the reference's two versions write. Their verdicts are simulated."""

import json

SLUG = "gemini__gemini-3-1-pro-preview"
_REPORTS = {
    "control": ("occlusion_done", "trigger_applied"),
    "artifact": ("artifact",),
    "coherence": ("coherence",),
    "physics": ("physical_inaccuracy",),
    "se": ("state_evol",),
}


def write_reference_run(folder, verdicts, *, version="A", annotations=None, videos="outputs/run"):
    """`verdicts` maps task ids to flat verdicts; `annotations` maps them to {annotator: verdicts}."""
    entries = []
    for task_id, flat in verdicts.items():
        task_folder = folder / "per_task" / task_id
        task_folder.mkdir(parents=True)
        for kind, names in _REPORTS.items():
            if names[0] in flat:
                report = _report(
                    task_id, kind, {name: flat[name] for name in names}, f"{videos}/{task_id}.mp4"
                )
                tag = f"__{SLUG}" if version == "B" else ""
                (task_folder / f"{kind}_report{tag}.json").write_text(json.dumps(report))
        entry = {
            "task_id": task_id,
            "task_level": 1,
            **({"llm_evals": {SLUG: flat}} if version == "B" else flat),
        }
        for name, labels in (annotations or {}).get(task_id, {}).items():
            entry.setdefault("annotations", {})[name] = labels
            human = {"annotator": name, "task_id": task_id, **labels}
            (task_folder / f"human_{name}_report.json").write_text(json.dumps(human))
        entries.append(entry)
    summary = {"num_tasks": len(entries), "overall": {}, "by_level": {}, "tasks": entries}
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def _report(task_id, kind, verdicts, video):
    report = {"task_id": task_id, "provider": "gemini", "model": "gemini-3.1-pro-preview", "wm_video": video}
    if kind == "control":
        report |= {
            "video_WM_prompt": "The lights go off. After a pause, they come on.",
            "camera_WM_prompt": "",
        }
    if kind == "se":
        report |= {"camera_controlled": False, "expected_process_concise": "The ice melts."}
    else:
        report["requested_occlusion"] = "The lights go off"
    return report | {
        "ensemble_size": 1,
        "ensemble_mode": "majority",
        **verdicts,
        "notes": "A simulated note.",
    }
