"""What made a run besides its settings: the code that learned, and its inputs."""

from pydantic import Field
from pydantic.dataclasses import dataclass

from onpolicy.runs.fingerprint import fingerprints


@dataclass(frozen=True)
class Provenance:
    """The contents of `provenance.json`."""

    code: dict[str, str] = Field(default_factory=dict)  # fingerprints, by module or class
    inputs: dict[str, str] = Field(default_factory=dict)  # fingerprints, by the key that names them
    resolved: dict[str, str] = Field(default_factory=dict)  # what `auto` means, by key
    allowed_changes: list[str] = Field(default_factory=list)  # made while the run was under way

    def changes_since(self, earlier: Provenance) -> list[str]:
        """Names what differs. An input that is gone, or is no longer read, does not count."""
        names = sorted(self.code.keys() | earlier.code.keys())
        return [
            *(
                f"the weights that {key} points to"
                for key, fingerprint in self.inputs.items()
                if earlier.inputs.get(key, fingerprint) != fingerprint
            ),
            *(name for name in names if self.code.get(name) != earlier.code.get(name)),
        ]


def provenance_of_class(runner: type) -> Provenance:
    """The default for a runner: its module, and what that imports of its own package."""
    return Provenance(code=fingerprints(f"{runner.__module__}:{runner.__name__}"))
