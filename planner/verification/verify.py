"""`planner.verify`: each claim plans its runs, the sweep runner makes them once, and each claim judges its own."""

import contextlib
import dataclasses
import importlib.metadata
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from instances.errors import InputError, TooLargeError
from instances.files import FilePath, require_writable
from instances.limits import require_within
from instances.models.base import Model
from planner.core.answer import Memory, checked_memory
from planner.learning.settings import Settings
from planner.sweeps.jobs import digest
from planner.sweeps.runner import check_workers
from planner.verification.catalogue import CHECKS, GROUP_OF, Check, known_name
from planner.verification.findings import Claim, Finding
from planner.verification.own import OwnBounds, OwnLearners, own_choices, own_regret_check
from planner.verification.report import REPORT_NAME, Verification, prepared_folder
from planner.verification.study import OWN_CLAIM, QUICK, THOROUGH, Effort, FailedRunError, Pending, Study, UnfitError

MAX_RUNS, LEAST_EPISODES = 10_000, 100


def verify(
    model: Model | None = None,
    *,
    claims: str | Iterable[str] | None = None,
    learner: OwnLearners | None = None,
    bound: OwnBounds | None = None,
    thorough: bool = False,
    runs: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    memory: Memory | None = None,
    delta: float = 0.05,
    epsilon: float = 0.05,
    folder: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Verification:
    """Check the paper's claims, or those named, on built-in instances or on `model`. A seed fixes the result.

    One `learner` or `bound` gives the single claim `own-regret`. A mapping replaces the paper's instead:
    learners by algorithm, and bounds by claim. `runs` and `episodes` replace every number of runs and
    the length of the regret runs. `folder` gets the report, and lets a call that was killed resume.
    """
    started = time.perf_counter()
    if model is not None and not isinstance(model, Model):
        raise InputError("verify takes a model or nothing; instances.load makes one from a name or a file")
    checked = Settings(algorithm="", episodes=1, seed=seed, delta=delta, epsilon=epsilon)
    settings = {name: getattr(checked, name) for name in ("seed", "delta", "epsilon")}
    learners, bounds = own_choices(learner, bound)
    effort = _effort(THOROUGH if thorough else QUICK, runs, episodes)
    given = None if memory is None else checked_memory(memory)
    study = Study(model=model, effort=effort, learners=learners, bounds=bounds, given_memory=given, **settings)
    check_workers(workers, scheduler)
    plans = {check: _planned(check, study) for check in _checks(study, claims)}
    subject = _subject(study)
    usual: Memory = 0 if study.memory_lowered else "full"
    settings |= {"memory": usual if given is None else given, "effort": "thorough" if thorough else "quick"}
    if folder is not None:
        require_writable(prepared_folder(folder) / REPORT_NAME)
    with _finished_runs(study, folder) as kept:
        outcomes = study.run(kept, workers, scheduler, progress)
        result = Verification(
            subject=subject,
            settings=settings,
            claims=tuple(_judged(check, plan) for check, plan in plans.items()),
            runs=len(outcomes),
            resumed=sum(each.resumed for each in outcomes),
            failed=sum(each.error is not None for each in outcomes),
            seconds=time.perf_counter() - started,
            cpu_seconds=sum(each.cpu_seconds for each in outcomes if not each.resumed),
        )
        if folder is not None:
            result.write_report(folder)
    return result


def _checks(study: Study, claims: str | Iterable[str] | None) -> list[Check]:
    own = own_regret_check(study)
    names = [claims] if isinstance(claims, str) else claims or ([] if own else CHECKS)
    chosen = {known_name("claim", name, CHECKS) for name in names if not (own and name == own.name)}
    return [*filter(None, [own]), *(check for name, check in CHECKS.items() if name in chosen)]


def _subject(study: Study) -> str:
    model = study.model
    parts = [f"{model.name}, horizon {model.horizon}" if model else "The paper's claims on built-in instances"]
    if replaced := [name for name in (*study.learners, *study.bounds) if name != OWN_CLAIM]:
        parts.append(f"with your own {', '.join(replaced)}")
    if study.memory_lowered:
        parts.append("the learners are memoryless, as whole histories are out of reach")
    return "; ".join(parts)


def _effort(effort: Effort, runs: int | None, episodes: int | None) -> Effort:
    for name, value, least in (("runs", runs, 1), ("episodes", episodes, LEAST_EPISODES)):
        if value is not None and (not isinstance(value, int) or value < least):
            raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    if runs is not None:
        require_within("runs", runs, MAX_RUNS)
        counts = [field.name for field in dataclasses.fields(effort) if field.name.endswith("_runs")]
        effort = dataclasses.replace(effort, **dict.fromkeys(counts, runs))
    if episodes is not None:
        Settings(algorithm="", episodes=episodes)
        effort = dataclasses.replace(effort, episodes=episodes, growth_episodes=episodes // 10)
    return effort


def _planned(check: Check, study: Study) -> list[Pending]:
    try:
        return list(check.plan(study))
    except UnfitError as error:
        refusal = Finding("not_applicable", str(error))
    except TooLargeError as error:
        refusal = Finding("inconclusive", str(error))
    return [lambda: refusal]


def _judged(check: Check, plan: Iterable[Pending]) -> Claim:
    def finding(pending: Pending) -> Finding:
        try:
            return pending()
        except FailedRunError as error:
            # Leaving the run out would favour the learner that fails when it is in trouble.
            return Finding("inconclusive", f"a run failed: {error}")

    group = GROUP_OF.get(check.name, "Your own")
    return Claim(check.name, group, check.source, check.statement, tuple(map(finding, plan)))


@contextlib.contextmanager
def _finished_runs(study: Study, folder: FilePath | None) -> Iterator[Path | None]:
    """Where runs are kept until all have succeeded. A user's learner may be edited between calls, so it has none."""
    if folder is None or not all(isinstance(each, str) for each in study.learners.values()):
        yield None
        return
    kept = Path(folder) / f"unfinished-{digest(' '.join([importlib.metadata.version('decplan'), *study.calls]))[:12]}"
    yield kept
    if all(call.error is None for call in study.calls.values()):
        shutil.rmtree(kept, ignore_errors=True)
