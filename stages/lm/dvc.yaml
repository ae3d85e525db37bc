# This pipeline is switched off, so that DVC does not look for its outputs.
# `tamis enable lm` removes this stage, and the marks before the lines below.
stages:
  switched_off:
    cmd: 'echo "This pipeline is switched off. First run: tamis enable lm" >&2; exit 1'

#| # The language-model pipeline: `make lm`, or `dvc repro stages/lm/dvc.yaml`.
#| vars:
#|   - ../../params.yaml
#|
#| stages:
#|   source:
#|     desc: Check params.yaml, and hash the library's code and the user's files
#|     wdir: ../..
#|     cmd: python -m stages.lm.source
#|     always_changed: true
#|     outs:
#|       - data/lm/stamps:
#|           persist: true
#|
#|   text:
#|     desc: Read the text, and settle train, valid and test
#|     wdir: ../..
#|     cmd: python -m stages.lm.text
#|     deps:
#|       - data/lm/stamps/text.json
#|       - data/lm/stamps/user-files.json
#|     params:
#|       - lm.corpus.preset
#|       - lm.corpus.${lm.corpus.preset}
#|       - lm.corpus.seed
#|       - lm.corpus.held_out_share
#|       - lm.lowercase
#|     outs:
#|       - data/lm/text
#|     metrics:
#|       - metrics/lm/text.json:
#|           cache: false
#|
#|   tokens:
#|     desc: Fit the tokenizer, and encode the text
#|     wdir: ../..
#|     cmd: python -m stages.lm.tokens
#|     deps:
#|       - data/lm/stamps/tokens.json
#|       - data/lm/stamps/ready-tokenizer.json
#|       - data/lm/text
#|     params:
#|       - lm.tokenizer
#|       - lm.corpus.seed
#|       - lm.gpt.init
#|     outs:
#|       - data/lm/tokens
#|     metrics:
#|       - metrics/lm/tokens.json:
#|           cache: false
#|
#|   vocabulary:
#|     desc: Try several sizes of vocabulary
#|     wdir: ../..
#|     cmd: python -m stages.lm.vocabulary
#|     deps:
#|       - data/lm/stamps/vocabulary.json
#|       - data/lm/text
#|     params:
#|       - lm.sweep
#|       - lm.tokenizer.sample_characters
#|       - lm.tokenizer.character_coverage
#|       - lm.corpus.seed
#|     metrics:
#|       - metrics/lm/vocabulary.json:
#|           cache: false
#|     plots:
#|       - metrics/lm/vocabulary.csv:
#|           cache: false
#|           x: pieces
#|           y: criterion
#|
#|   ngram:
#|     desc: Count and smooth the n-grams
#|     wdir: ../..
#|     cmd: python -m stages.lm.ngram
#|     deps:
#|       - data/lm/stamps/ngram.json
#|       - data/lm/tokens
#|     params:
#|       - lm.lowercase
#|       - lm.ngram
#|     outs:
#|       - models/lm/ngram
#|       - data/lm/scores/ngram
#|
#|   neural_ngram:
#|     desc: Train the neural n-gram model
#|     wdir: ../..
#|     cmd: exec python -m stages.lm.neural_ngram
#|     deps:
#|       - data/lm/stamps/neural_ngram.json
#|       - data/lm/tokens
#|     params:
#|       - seed
#|       - device
#|       - train.precision
#|       - train.parallel.processes
#|       - train.parallel.nodes
#|       - train.batch_tokens
#|       - train.clip_norm
#|       - train.guard
#|       - train.adam
#|       - lm.lowercase
#|       - lm.neural_ngram
#|     outs:
#|       - models/lm/neural_ngram
#|       - data/lm/scores/neural_ngram
#|       - data/lm/checkpoints/neural_ngram
#|     metrics:
#|       - metrics/lm/neural_ngram.json:
#|           cache: false
#|     plots:
#|       - metrics/lm/neural_ngram-curve.csv:
#|           cache: false
#|           x: tokens
#|           y: loss
#|
#|   gpt:
#|     desc: Train the GPT
#|     wdir: ../..
#|     cmd: exec python -m stages.lm.gpt
#|     deps:
#|       - data/lm/stamps/gpt.json
#|       - data/lm/stamps/parent.json
#|       - data/lm/tokens
#|     params:
#|       - seed
#|       - device
#|       - train.precision
#|       - train.parallel.processes
#|       - train.parallel.nodes
#|       - train.batch_tokens
#|       - train.clip_norm
#|       - train.guard
#|       - train.adam
#|       - lm.lowercase
#|       - lm.gpt.preset
#|       - lm.gpt.${lm.gpt.preset}
#|       - lm.gpt.attention
#|       - lm.gpt.positions
#|       - lm.gpt.window
#|       - lm.gpt.stride
#|       - lm.gpt.score_stride
#|       - lm.gpt.init
#|       - lm.gpt.init_rate
#|       - lm.gpt.train
#|     outs:
#|       - models/lm/gpt
#|       - data/lm/scores/gpt
#|       - data/lm/checkpoints/gpt
#|     metrics:
#|       - metrics/lm/gpt.json:
#|           cache: false
#|     plots:
#|       - metrics/lm/gpt-curve.csv:
#|           cache: false
#|           x: tokens
#|           y: loss
#|
#|   mixture:
#|     desc: Interpolate the three models
#|     wdir: ../..
#|     cmd: python -m stages.lm.mixture
#|     deps:
#|       - data/lm/stamps/mixture.json
#|       - data/lm/tokens
#|       - models/lm/ngram
#|       - data/lm/scores/ngram
#|       - models/lm/neural_ngram
#|       - data/lm/scores/neural_ngram
#|       - models/lm/gpt
#|       - data/lm/scores/gpt
#|     outs:
#|       - models/lm/mixture
#|       - data/lm/scores/mixture
#|
#|   report:
#|     desc: Rank the models, and put the run on one offline page
#|     wdir: ../..
#|     cmd: python -m stages.lm.report
#|     deps:
#|       - data/lm/stamps/report.json
#|       - data/lm/text
#|       - models/lm/ngram
#|       - data/lm/scores/ngram
#|       - models/lm/neural_ngram
#|       - data/lm/scores/neural_ngram
#|       - models/lm/gpt
#|       - data/lm/scores/gpt
#|       - models/lm/mixture
#|       - data/lm/scores/mixture
#|       - metrics/lm/text.json
#|       - metrics/lm/tokens.json
#|       - metrics/lm/vocabulary.json
#|       - metrics/lm/vocabulary.csv
#|       - metrics/lm/neural_ngram-curve.csv
#|       - metrics/lm/gpt-curve.csv
#|       - metrics/lm/neural_ngram.json
#|       - metrics/lm/gpt.json
#|     params:
#|       - lm.generate
#|     outs:
#|       - models/lm/report.html
#|     metrics:
#|       - metrics/lm.json:
#|           cache: false
