"""These are the settings in the `encode` section of params.yaml."""

from dataclasses import dataclass

from tamis.common.settings import Count


@dataclass(frozen=True)
class EncodeSettings:
    """These settings say what a model is taught about domains and about stand-ins for spans."""

    # One pair in this many gets no tag for its domain, so that the model also works without one.
    untagged_every: Count
    # A stand-in is a reserved token for a placeholder or a tag. A kind of stand-in counts as
    # learned if the corpus uses it this often. The threshold rises for a large corpus.
    min_stand_in_uses: Count
