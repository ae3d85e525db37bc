"""Run the two stages that make synthetic pairs: `reverse` and `synthesize`.

DVC runs them even if they have nothing to do, so their slow imports wait until they are needed.
"""

from tamis.common.files import read_json, write_json
from tamis.corpus.tables import write_table
from tamis.models.folder import CONFIG
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.translation.synthetic import settings


def train_reverse(params: Params) -> None:
    """Run the stage `reverse`. If no reverse model is needed, write empty outputs for DVC."""
    if read_json(settings.REVERSE_PARAMS) is None:
        for path in (layout.REVERSE / CONFIG, layout.METRICS["reverse"]):
            write_json(path, {})
        return
    from tamis.translation.stages.reverse import train_reverse_model

    train_reverse_model(params)


def synthesize(params: Params) -> None:
    """Run the stage `synthesize`. If no synthetic pairs are asked for, write empty tables."""
    if read_json(settings.SYNTHESIS_PARAMS) is None:
        for path in (layout.SYNTHETIC, layout.SYNTHETIC_REJECTED):
            write_table(path, [])
        write_json(layout.METRICS["synthetic"], {})
        return
    from tamis.translation.synthetic.making import make_pairs

    counts = make_pairs(params)
    # These checks fail if a text or a model has changed while the pairs were being made.
    for user_input in (settings.TEXTS, settings.READY_REVERSE, settings.TEACHERS):
        user_input.checked(params)
    write_json(layout.METRICS["synthetic"], {"synthetic": counts})
