"""Any model as a JSON document, and back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from instances.formats import local_documents, team_documents
from instances.formats.records import VERSION, Record, format_of
from instances.models.base import Model
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel


class _Form(NamedTuple):
    model_type: type[Model]
    read: Callable[[Record, Mapping[str, Any]], Model]
    write: Callable[[Any], dict[str, Any]]
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


_FORMS = {
    "decplan-decpomdp": _Form(
        DecPOMDP,
        team_documents.read_team,
        team_documents.write_team,
        required=("order", "agents", "initial", "transition"),
        optional=("states", "emission", "reward", "outcome_reward"),
    ),
    "decplan-factored": _Form(
        FactoredModel, local_documents.read_factored, local_documents.write_factored, required=("agents",)
    ),
    "decplan-knapsack": _Form(
        KnapsackModel, local_documents.read_knapsack, local_documents.write_knapsack, required=("agent", "budgets")
    ),
}


def to_document(model: Model) -> dict[str, Any]:
    """Plain lists, numbers and text, from which `from_document` rebuilds the model digit for digit."""
    name, form = next((name, form) for name, form in _FORMS.items() if isinstance(model, form.model_type))
    horizon = {} if model.stated_horizon is None else {"horizon": int(model.stated_horizon)}
    settings = {"name": model.name, **horizon, "discount": float(model.discount)}
    return {"format": name, "version": VERSION, **settings, **form.write(model)}


def from_document(document: Any, default_name: str = "model") -> Model:
    form = _FORMS[format_of(document, _FORMS)]
    optional = ("name", "horizon", "discount", *form.optional)
    record = Record("the model", document, ("format", "version", *form.required), optional)
    settings = {
        "name": record.get("name", str, default_name),
        "stated_horizon": record.get("horizon", int),
        "discount": record.get("discount", float, 1.0),
    }
    return form.read(record, settings)
