"""What one check of `skitter rig test` found."""

from dataclasses import dataclass, field


@dataclass
class Outcome:
    """A check fills it in as it goes, so that a run that is stopped keeps what was found."""

    title: str
    summary: str = ""
    problems: list[str] = field(default_factory=list)
    header: tuple[str, ...] = ()
    rows: list[tuple[object, ...]] = field(default_factory=list)
    charts: list[str] = field(default_factory=list)
    started: bool = False
    finished: bool = False
    skipped: bool = False

    @property
    def verdict(self) -> str:
        if self.problems:
            return "FAIL"
        if self.started:
            return "pass" if self.finished else "stopped"
        return "skipped" if self.skipped else "not run"
