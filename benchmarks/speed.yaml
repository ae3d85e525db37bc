# What `make bench` runs. docs/speed.md says how each recipe was chosen.
tamis:
  model.preset: tiny
  tokenizer.vocab_size: 4000
  model.tiny.heads: 4          # the reference shape

training:                      # with Adam on both sides
  update_tokens: 1000
  updates:                     # by model preset; tiny is the reference shape
    tiny: {untimed: 25, timed: 125}
    base: {untimed: 2, timed: 6}

time_to_quality:
  bleu: 50                     # on valid, with beam 5
  tamis:
    train.max_tokens: 800000
    train.update_tokens: 800
    train.checkpoints: 1       # eole does not validate either
  eole:
    train_steps: 2600

wide:
  small_pairs: 5000            # the first of Europarl
  small: {train.max_tokens: 50000}
  large: {train.max_tokens: 2500000}
  demo: {train.max_tokens: 400000}
  seeds: {small: 2, demo: 3}   # of a study of two filters

eole:
  requirements: [eole==0.6.4, torch==2.13.0, aiohttp]  # it imports aiohttp, but does not ask for it
  environment:                 # what Tamis asks of glibc by itself
    MALLOC_MMAP_THRESHOLD_: "33554432"
    MALLOC_TRIM_THRESHOLD_: "1073741824"
  model:
    architecture: transformer
    share_embeddings: true
    share_decoder_embeddings: true
    layer_norm: standard
    mlp_activation_fn: relu
    embeddings: {position_encoding_type: Rotary, normalize: true}
    rope_config: {rotary_theta: 10000}
  training:
    optim: adam
    adam_beta2: 0.98
    learning_rate: 0.003
    decay_method: cosine
    warmup_steps: 400
    param_init_method: xavier_uniform
    label_smoothing: 0.1
    attention_dropout: [0.0]
    max_grad_norm: 1
    batch_type: tokens
    batch_size: 1100           # with padding: about 1,000 target tokens
    normalization: tokens
    bucket_size: 29000
    num_workers: 0
    self_attn_backend: pytorch
    log_attention_entropy: false
    valid_steps: 1000000
    save_checkpoint_steps: 1000000
  predict: -beam_size 5 -batch_size 64 -max_length 80 -self_attn_backend pytorch -compute_dtype fp32

ctranslate2:
  requirements: [ctranslate2==4.9.5, sentencepiece]
  beam: 5
  batch_sentences: [16, 64, 256]  # the quickest is taken, with one worker or one a core
