"""Writing a curve's folder: trend.csv, trend.html and each checkpoint's report."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stevo_plugin.errors import StevoError
from stevo_plugin.reporting.curve import curve_csv
from stevo_plugin.runs.layout import CURVE_PAGE, REPORT
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.storage import write_bytes
from stevo_plugin.web.report.build import build_report
from stevo_plugin.web.trend import render_trend

CURVE_CSV = "trend.csv"


class CurveFiles:
    def __init__(self, folder: Path, warn: Callable[[str], None], *, copy_videos: bool) -> None:
        self._folder, self._warn, self._copy_videos = folder, warn, copy_videos
        self._tried: set[Path] = set()
        """The run folders whose report this command has tried to write."""

    def write_curve(self, curve: Curve) -> None:
        reported = self.reported([folder for point in curve.points for folder in point.folders])
        write_bytes(self._folder / CURVE_CSV, curve_csv(curve).encode(errors="replace"))
        write_bytes(self._folder / CURVE_PAGE, render_trend(curve, reported))

    def reported(self, run_folders: Sequence[Path]) -> set[Path]:
        return {folder for folder in run_folders if (folder / REPORT).exists()}

    def write_report(self, run_folder: Path, seeds: Sequence[Path]) -> None:
        """`seeds` are its step's run folders. The first one's report, which the point opens, has them all."""
        self._tried.add(run_folder)
        if run_folder != seeds[0]:
            self._build([run_folder])
        if not self._build(seeds) and len(seeds) > 1:
            self._build(seeds[:1])

    def _build(self, folders: Sequence[Path]) -> bool:
        try:
            build_report(*folders, copy_videos=self._copy_videos)
        except StevoError as error:
            self._warn(f"{' + '.join(folder.name for folder in folders)} has no report: {error}")
            return False
        return True

    def complete_report(self, run_folder: Path, seeds: Sequence[Path]) -> None:
        """Write it if it is absent, or may lack the copies of its videos."""
        if run_folder not in self._tried and (self._copy_videos or not (run_folder / REPORT).exists()):
            self.write_report(run_folder, seeds)
