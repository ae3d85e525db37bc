"""The `encode` section of params.yaml."""

from dataclasses import dataclass

from tamis.common.settings import Count


@dataclass(frozen=True)
class EncodeSettings:
    """These settings say what a model is taught about domains and about stand-ins for spans."""

    untagged_every: Count
    min_stand_in_uses: Count
