# A stage depends on the library through its stamp, which `source` rewrites on every run.
# docs/architecture.md says why.
stages:
  # It runs after `average`. It stands first so that `dvc exp show` starts with its scores.
  evaluate:
    desc: Score the chosen model, and store it with the search that it was scored with
    cmd: python -m stages.evaluate
    deps:
      - data/stamps/evaluate.json
      - data/stamps/parent.json
      - data/stamps/parent-sentences.json
      - data/stamps/plugins.json
      - data/stamps/plugin-libraries.json
      - data/stamps/ready-reverse.json
      - data/stamps/teachers.json
      - data/raw/origins.json
      - data/raw/valid.parquet
      - data/raw/test.parquet
      - data/raw/extra.parquet
      - models/chosen
      - metrics/average.json
    params:
      - device
      - decode
      - evaluate
      - plugins
      - synthetic
      - train.init
    outs:
      - models/final
      - models/translations
    metrics:
      - metrics/eval.json:
          cache: false

  source:
    desc: Check params.yaml, and hash the library's code and the user's corpus files
    cmd: python -m stages.source
    always_changed: true
    outs:
      # Else DVC would delete it before this stage has looked for files of the user's there.
      - data/stamps:
          persist: true

  download:
    desc: Read and audit the corpus, and settle train, valid and test
    cmd: python -m stages.download
    deps:
      - data/stamps/download.json
      - data/stamps/user-files.json
    params:
      - corpus.preset
      - corpus.${corpus.preset}
      - corpus.src
      - corpus.tgt
      - corpus.seed
      - corpus.max_pairs
      - corpus.held_out
      - corpus.extra_tests
      - audit
    outs:
      - data/raw/train.parquet
      - data/raw/valid.parquet
      - data/raw/test.parquet
      - data/raw/extra.parquet
      - data/raw/audit.json
      - data/raw/origins.json
      # In git, and read by the next run, so that a corpus that grows keeps its held-out sets.
      - held-out.json:
          cache: false
          persist: true
    metrics:
      - metrics/corpus.json:
          cache: false

  repair:
    desc: Mend entities, mojibake and soft hyphens in the training pairs
    cmd: python -m stages.repair
    deps:
      - data/stamps/repair.json
      - data/raw/train.parquet
    params:
      - repair
    outs:
      - data/repairs.parquet

  noise:
    desc: Corrupt a share of the training pairs; by default none
    cmd: python -m stages.noise
    deps:
      - data/stamps/noise.json
      - data/raw/train.parquet
      - data/repairs.parquet
    params:
      - noise
      - corpus.seed
    outs:
      - data/noise.parquet

  score:
    desc: Measure every training pair
    cmd: python -m stages.score
    deps:
      - data/stamps/score.json
      - data/stamps/in-domain.json
      - data/stamps/trusted.json
      - data/stamps/plugins.json
      - data/stamps/plugin-libraries.json
      - data/raw/train.parquet
      - data/raw/valid.parquet
      - data/raw/test.parquet
      - data/raw/extra.parquet
      - data/raw/audit.json
      - data/raw/origins.json
      - data/repairs.parquet
      - data/noise.parquet
    params:
      - corpus.src
      - corpus.tgt
      - corpus.seed
      - score
      - plugins
      - device
    outs:
      - data/scores.parquet
    metrics:
      - metrics/score.json:
          cache: false

  filter:
    desc: Keep or reject each pair by its scores, and write the review page
    cmd: python -m stages.filter
    deps:
      - data/stamps/filter.json
      - data/stamps/overrides.json
      - data/stamps/corpus-filters.json
      - data/raw/train.parquet
      - data/raw/origins.json
      - data/repairs.parquet
      - data/noise.parquet
      - data/scores.parquet
    params:
      - filter.preset
      - filter.${filter.preset}
      - filter.overrides
      - filter.min_own_score
      - filter.best_own_share
      - filter.nearest_share
      - filter.random_share
      - model.max_bytes
      - audit
      - corpus.src
      - corpus.tgt
      - corpus.seed
    outs:
      - data/clean/train.parquet
      - data/clean/rejected.parquet
      - data/clean/review.html
    metrics:
      - metrics/filter.json:
          cache: false

  # These two have their params in stamps, which stay empty while there is nothing to do.
  reverse:
    desc: Train the reverse model for synthetic.back_translate; by default none
    cmd: exec python -m stages.reverse
    deps:
      - data/stamps/reverse.json
      - data/stamps/reverse-params.json
      - data/raw/origins.json
      - data/raw/train.parquet
      - data/raw/valid.parquet
      - data/clean/train.parquet
    outs:
      - models/reverse
    metrics:
      - metrics/reverse.json:
          cache: false

  synthesize:
    desc: Back-translate, or let a teacher translate, and clean those pairs; by default none
    cmd: python -m stages.synthesize
    deps:
      - data/stamps/synthesize.json
      - data/stamps/corpus-filters.json
      - data/stamps/synthesize-params.json
      - data/stamps/synthetic-texts.json
      - data/stamps/ready-reverse.json
      - data/stamps/teachers.json
      - data/stamps/plugins.json
      - data/stamps/plugin-libraries.json
      - data/raw/origins.json
      - data/raw/train.parquet
      - data/raw/valid.parquet
      - data/raw/test.parquet
      - data/raw/extra.parquet
      - data/clean/train.parquet
      - models/reverse
    outs:
      - data/synthetic/train.parquet
      - data/synthetic/rejected.parquet
    metrics:
      - metrics/synthetic.json:
          cache: false

  tokenizer:
    desc: Fit one BPE model for both languages
    cmd: python -m stages.tokenizer
    deps:
      - data/stamps/tokenizer.json
      - data/stamps/ready-tokenizer.json
      - data/raw/origins.json
      - data/stamps/most-merges.json
      - data/${tokenizer.fit_on}/train.parquet
    params:
      - tokenizer
      - train.init
      - corpus.tgt
      - corpus.seed
    outs:
      - data/tokenizer.model
    metrics:
      - metrics/tokenizer.json:
          cache: false

  encode:
    desc: Turn the kept pairs into token arrays
    cmd: python -m stages.encode
    deps:
      - data/stamps/encode.json
      - data/raw/origins.json
      - data/clean/train.parquet
      - data/raw/train.parquet
      - data/raw/valid.parquet
      - data/raw/test.parquet
      - data/raw/extra.parquet
      - data/synthetic/train.parquet
      - data/stamps/synthetic-texts.json
      - data/stamps/synthesize-params.json
      - metrics/synthetic.json
      - data/tokenizer.model
    params:
      - corpus.src
      - corpus.tgt
      - corpus.seed
      - encode
      - synthetic
    outs:
      - data/encoded

  train:
    desc: Train the Transformer
    # With no shell in between, the stage notices if DVC is killed, and saves.
    cmd: exec python -m stages.train
    deps:
      - data/stamps/train.json
      - data/stamps/parent.json
      - data/encoded
      - data/tokenizer.model
    params:
      - seed
      - device
      - model.preset
      - model.${model.preset}
      # All of `train` but the params that cannot change the model, such as save_seconds.
      - train.preset
      - train.max_tokens
      - train.max_auto_passes
      - train.update_tokens
      - train.max_auto_update_tokens
      - train.halt_at
      - train.extend
      - train.init
      - train.init_rate
      - train.imported_rate
      - train.precision
      - train.compile
      - train.auto_compile_tokens
      - train.parallel.processes
      - train.parallel.nodes
      - train.batch_tokens
      - train.lexicon_init
      - train.embedding_init
      - train.copy_init
      - train.made_up_names
      - train.label_smoothing
      - train.clip_norm
      - train.checkpoints
      - train.average_last
      - train.validation.rare_every
      - train.validation.often_below
      - train.validation.patience
      - train.guard
      - train.diagnosis.after_warmups
      - train.diagnosis.min_updates
      - train.adam
      - train.classic
      - train.muon
      - train.by_model.${model.preset}
    outs:
      - models/checkpoints
      - models/dropped.json
    metrics:
      - metrics/train.json:
          cache: false
    plots:
      - metrics/train-curve.csv:
          cache: false
          x: tokens
          y: loss
          title: Training loss
      - metrics/valid-curve.csv:
          cache: false
          x: tokens
          y: loss
          title: Valid loss

  average:
    desc: Average the last checkpoints, keep that or the best one, and learn its lexicon
    cmd: python -m stages.average
    deps:
      - data/stamps/average.json
      - data/stamps/parent.json
      - data/stamps/parent-sentences.json
      - data/clean/train.parquet
      - data/synthetic/train.parquet
      - data/raw/origins.json
      - data/raw/valid.parquet
      - data/tokenizer.model
      - models/checkpoints
    params:
      - device
      - synthetic
      - train.init
    outs:
      - models/chosen
      - models/final.hashes
    metrics:
      - metrics/average.json:
          cache: false

  report:
    desc: Put the whole run on one offline page
    cmd: python -m stages.report
    deps:
      - data/stamps/report.json
      - data/clean/train.parquet
      - data/clean/rejected.parquet
      - data/synthetic/train.parquet
      - metrics/reverse.json
      - metrics/synthetic.json
      - models/dropped.json
      - models/translations
      - metrics/corpus.json
      - metrics/score.json
      - metrics/filter.json
      - metrics/train.json
      - metrics/train-curve.csv
      - metrics/valid-curve.csv
      - metrics/eval.json
    params:
      - seed
      - device
      - plugins
      - corpus
      - audit
      - repair
      - noise
      - score
      - filter
      - tokenizer
      - encode
      - synthetic
      - model
      - train
      - decode
      - evaluate
    outs:
      - models/report.html

plots:
  - Greedy BLEU on a sample of valid (the last point is all of valid):
      x: tokens
      y:
        metrics/valid-curve.csv: bleu
  - Rise of the valid loss with shuffled sources:
      x: tokens
      y:
        metrics/valid-curve.csv: source_rise
