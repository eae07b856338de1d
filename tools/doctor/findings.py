"""What a check found, and how that is printed."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    OK = "ok"
    SKIP = "skip"
    WARN = "warn"
    FAIL = "fail"


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str
    fix: str | None = None
    values: dict[str, float] = field(default_factory=dict)


def ok(check: str, detail: str, **values: float) -> Finding:
    return Finding(check, Verdict.OK, detail, None, values)


def skip(check: str, detail: str, fix: str | None = None) -> Finding:
    return Finding(check, Verdict.SKIP, detail, fix)


def warn(check: str, detail: str, fix: str, **values: float) -> Finding:
    return Finding(check, Verdict.WARN, detail, fix, values)


def fail(check: str, detail: str, fix: str, **values: float) -> Finding:
    return Finding(check, Verdict.FAIL, detail, fix, values)


def failure(check: str, error: Exception, fix: str) -> Finding:
    """Most of our errors are a cause, a semicolon and a fix. `fix` is for the others."""
    cause, _, own_fix = str(error).partition("; ")
    return fail(check, cause, own_fix or fix)


def passed(findings: list[Finding]) -> bool:
    return all(finding.verdict is not Verdict.FAIL for finding in findings)


def as_json(findings: list[Finding]) -> dict[str, Any]:
    return {"passed": passed(findings), "findings": [asdict(finding) for finding in findings]}


def as_text(findings: list[Finding]) -> str:
    width, lines = max(len(finding.check) for finding in findings), []
    for finding in findings:
        mark = finding.verdict.upper() if finding.verdict in (Verdict.WARN, Verdict.FAIL) else finding.verdict
        lines.append(f"{mark:<5} {finding.check:<{width}}  {finding.detail}")
        if finding.fix:
            lines.append(f"{'':<5} {'':<{width}}  Fix: {finding.fix}")
    counts = {verdict: sum(finding.verdict is verdict for finding in findings) for verdict in Verdict}
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count)
    return "\n".join(
        [*lines, "", f"{'Passed' if passed(findings) else 'FAILED'}: {tally}. Nothing was moved."]
    )
