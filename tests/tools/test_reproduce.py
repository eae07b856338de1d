"""The hexapod study, end to end at a tiny budget."""

import re
from dataclasses import replace

from tools.evaluation import courses, scorecard
from tools.reproduce import hexapod, study


def test_the_report_has_every_figure_and_a_second_run_does_nothing_again(tmp_path, monkeypatch):
    scored = []

    def evaluate_here(policy, conditions, trials, seed):
        """One trial, without the cost of starting workers."""
        scored.append(policy.path)
        results = [scorecard.measure_trial(policy.path, conditions, 0, seed)]
        return scorecard.summarise(policy.name, conditions, results, results)

    monkeypatch.setattr(study, "evaluate_with_progress", evaluate_here)
    for name, course in courses.COURSES.items():
        monkeypatch.setitem(courses.COURSES, name, replace(course, seconds=0.5))
    tiny = study.Study(tmp_path, budget=1e-4, trials=1, assignments=["env.robots=8", "ppo.rollout_ticks=8"])

    hexapod.reproduce(tiny, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    titles = re.findall(r"<h2>(\w+ \d\.\d)", page)
    assert titles == [*(f"Figure {n}" for n in (2.2, 2.4, 4.1, 4.2, 4.3, 4.4, 4.5)), "Table 4.2"]
    assert page.count("<img") == 7
    assert "<tr><td>pf-rt-b<td>5<td>3<td>" in page

    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*/*.onnx")}
    assert len(written) == 7 + 4
    scored.clear()
    folder = tiny.train("pf-ft-b", assignments=tiny.assignments)[0]
    tiny.score(folder / "teacher.onnx", hexapod._at_home("pf-ft-b"))
    assert not scored
    assert written == {path: path.stat().st_mtime_ns for path in written}
