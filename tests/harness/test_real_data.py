import shutil

import av

from tests.support.samples import real_data


def test_the_real_task_files_are_judged_with_real_clips(project):
    tasks = shutil.copytree(real_data("tasks"), project.path / "real", copy_function=shutil.copyfile)
    clips = sorted(real_data("clips").glob("*.mp4"), key=lambda clip: clip.stat().st_size)[:3]
    outputs = project.path / "outputs/real"
    outputs.mkdir()
    files = sorted(tasks.glob("*/*/*.yaml"))
    for number, file in enumerate(files):
        clip = shutil.copyfile(clips[number % 3], outputs / f"{file.stem}.mp4")
        file.parent.chmod(0o755)
        with av.open(str(clip)) as container:
            frame = file.with_name(f"{file.stem}_init_frame.{'png' if number % 2 else 'jpeg'}")
            next(container.decode(video=0)).to_image().save(frame)
    assert project.judge("--stevo-tasks=real", outputs="outputs/real").ret == 0
    summary = project.summary("real")
    assert (summary["complete"], summary["num_tasks"]) == (True, len(files))
    assert list(summary["by_occlusion"]) == ["blocker", "darkness", "pan", "none"]
