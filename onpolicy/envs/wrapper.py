"""The base class of envs that change what another env reports."""

from typing import Any

from onpolicy.envs.protocol import VectorEnv


class Wrapper:
    """A `VectorEnv` that leaves to the env inside it whatever a subclass does not define."""

    def __init__(self, env: VectorEnv) -> None:
        self._env = env

    def __getattr__(self, name: str) -> Any:
        # A copy is asked for attributes before it has `_env`, and `self._env` would then recurse.
        return getattr(self.__dict__.get("_env"), name)
