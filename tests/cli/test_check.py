import av
import numpy as np
from PIL import Image

from stevo_plugin.cli.main import main as stevo
from tests.support.project import CALLS
from tests.support.samples import noise
from tests.video.clips import write_clip


def write_brief_blackout(path):
    """Four seconds, dark from 1.2 s to 1.9 s."""
    scene = np.asarray(Image.fromarray(noise(0, (16, 12))).resize((128, 96), Image.Resampling.BICUBIC))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=10)
        stream.width, stream.height = 128, 96
        for index in range(40):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(scene * (not 12 <= index < 19), format="rgb24"))
            )
        container.mux(stream.encode())


def test_check_names_a_rate_for_a_brief_hiding_only_where_the_user_set_one(project, capsys):
    write_brief_blackout(project.outputs / "jug_lightoff.mp4")
    assert stevo(["check", "outputs/run", "--fps=1"]) == 0
    output = capsys.readouterr().out
    assert "darkness from 1.2 to 1." in output
    assert "WARNING jug_lightoff" in output
    assert "; --fps=2 would catch it" in output
    assert f"Estimate: {CALLS} to 41 calls" in output
    assert stevo(["check", "outputs/run"]) == 0
    assert "WARNING jug_lightoff" not in capsys.readouterr().out
    assert project.server.calls == []


def test_check_says_that_a_video_of_one_frame_is_judged_as_frozen(project, capsys):
    write_clip(project.outputs / "jug_lightoff.mp4", times=[0])
    assert stevo(["check", "outputs/run"]) == 0
    assert "judged as frozen videos: jug_lightoff." in capsys.readouterr().out


def test_check_lists_what_could_not_be_judged(project, capsys):
    (project.outputs / "ice_curtain.mp4").write_bytes(b"")
    project.edit_map(ice_cardboard=None, jug_lightof="jug_lightoff.mp4")
    assert stevo(["check", "outputs/run"]) == 10
    output = capsys.readouterr().out
    assert "ERROR ice_curtain:" in output
    assert "ERROR jug_lightof:" in output
    assert "Coverage: 1 of 3 tasks are ready to judge. No video for: ice_cardboard." in output
