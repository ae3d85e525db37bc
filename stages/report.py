"""The stage `report` puts the whole run on one offline page."""

from tamis.experiments.reports.translation import write_report
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, write_report)
