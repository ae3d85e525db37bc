from tamis.experiments.reports.lm import write_lm_report
from tamis.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(__file__, write_lm_report)
