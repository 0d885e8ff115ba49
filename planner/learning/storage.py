"""Runs as JSON files."""

import dataclasses
from typing import Any

from estimation.tally import ConeTally
from instances import files
from instances.errors import InputError, naming
from instances.files import FilePath
from instances.formats.documents import from_document, to_document
from instances.formats.records import VERSION, Record, document_text, format_of, typed
from planner.learning.run import Round, Run
from planner.learning.settings import Settings
from planner.policies.storage import policy_document, policy_from_document

FORMAT = "decplan-run"
_KEYS = ("format", "version", "name", "settings", "results", "rounds", "policy")
_OPTIONAL_RESULTS = {
    **dict.fromkeys(("optimal_value", "random_value", "policy_value", "nash_gap"), float),
    **{"goal_reached": bool, "per_step": bool, "resumed_at": int},
}
_OPTIONAL_IN_ROUND = {"regret": float, "value": float, "optimistic_value": float, "covered": bool}


def save_run(run: Run, path: FilePath) -> None:
    """Write JSON, gzipped if the name ends in .gz."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "name": run.name,
        "settings": dataclasses.asdict(run.settings),
        "results": run.summary(),
        "rounds": [vars(each) for each in run.rounds],
        "policy": policy_document(run.policy),
        "model": None if run.model is None else to_document(run.model),
    }
    files.write_text(path, document_text(document))


def load_run(path: FilePath) -> Run:
    document = files.read_json(path)
    with naming(path):
        format_of(document, [FORMAT])
        record = Record("the run", document, _KEYS, ("model",))
        # Results that follow from the rounds are in the file for its readers, and are not read back.
        stored = record.get("results", dict)
        results = Record("results", stored, ("seconds",), tuple(stored))
        settings = record.get("settings", dict)
        if not {"algorithm", "episodes"} <= settings.keys():
            raise InputError("the settings must give the algorithm and the episodes")
        return Run(
            name=record.get("name", str),
            settings=Settings.of(**settings),
            seconds=results.get("seconds", float),
            cones=ConeTally(*(results.get(f"cone_{key}", int, 0) for key in ("solves", "retries", "failures"))),
            notes=tuple(typed("a note", note, str) for note in results.get("notes", list, [])),
            details=results.get("details", dict, {}),
            rounds=tuple(_round(number, each) for number, each in enumerate(record.get("rounds", list), 1)),
            policy=policy_from_document(record["policy"]),
            model=from_document(record["model"]) if "model" in record else None,
            **_optional(results, _OPTIONAL_RESULTS),
        )


def _round(number: int, content: Any) -> Round:
    record = Record(f"round {number}", content, ("episodes", "total_return"), (*_OPTIONAL_IN_ROUND, "details"))
    return Round(
        episodes=record.get("episodes", int),
        total_return=record.get("total_return", float),
        details=record.get("details", dict, {}),
        **_optional(record, _OPTIONAL_IN_ROUND),
    )


def _optional(record: Record, kinds: dict[str, Any]) -> dict[str, Any]:
    return {key: record.get(key, kind) for key, kind in kinds.items()}
