defaults:
  - /schema/embedder/sentence@_here_
  - _self_

#: the sentence-transformers model, as a name on the Hugging Face Hub or a folder
name: sentence-transformers/all-MiniLM-L6-v2
#: the maximum number of tokens that the model reads at once (one window); null uses the model's own
#: limit
max_tokens: 128
#: the number of texts that a GPU processes at once
batch_size: 32
#: a string to put before each text; null uses the prefix that the model's authors recommend
prefix: null
#: the maximum number of windows of a long text that are embedded and averaged; null reads whole
#: texts if few training texts are long, and otherwise only the first window
windows: null
#: subtract the mean vector of the training texts, which the e5 models need
centre: false
#: the number format in which the encoder runs on a CPU; auto usually chooses int8. The formats int8
#: and float32 use ONNX Runtime, while bfloat16 and null use torch, which is slower
precision: auto
#: the layers whose hidden states are pooled and concatenated: a list such as [6,12], auto or all;
#: null uses the model's own sentence vector
layers: null
#: more sentence-transformers models, whose vectors are concatenated with those of `name`
beside: []
