from tamis.experiments.reports.translation import write_report
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, write_report)
