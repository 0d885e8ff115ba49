"""Any model as a PettingZoo `ParallelEnv`."""

from typing import TYPE_CHECKING

from instances.errors import InputError
from instances.models.base import Model

if TYPE_CHECKING:
    from instances.environments.parallel_env import ModelEnv


def to_pettingzoo(model: Model, *, own_rewards: bool = False, show_step: bool = False) -> "ModelEnv":
    """`model` as a `ParallelEnv` in which every agent is paid the team's undiscounted reward.

    With `own_rewards` each agent is paid its share instead. With `show_step` an observation is
    (observation, step), which a stationary network needs to match a policy that differs by step.
    """
    require_pettingzoo()
    from instances.environments.parallel_env import ModelEnv

    return ModelEnv(model, own_rewards, show_step)


def require_pettingzoo() -> None:
    try:
        import pettingzoo  # noqa: F401
    except ImportError as error:
        raise InputError('PettingZoo is not installed; add it with: pip install ".[pettingzoo]"') from error
