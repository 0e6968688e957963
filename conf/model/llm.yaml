defaults:
  - /schema/model/llm@_here_
  - _self_

#: the chat model, as its server names it; the server's address is in the environment variable
#: OPENAI_BASE_URL, and the key is in OPENAI_API_KEY
name: null
#: your own description of the task, which is added to the prompt
instructions: null
#: the number of labelled examples in each prompt, which are the training texts nearest to the text;
#: above 0, the saved model holds your training texts
examples: 0
#: if there are more classes than this, each prompt lists only this many, those nearest to the text;
#: null always lists every class
shortlist: 40
#: the sentence-transformers model that finds the examples and the shortlist; null chooses one for
#: the texts' language
encoder: null
#: the maximum number of calls that the whole command may make; a server may make this many each
#: hour
max_calls: 2000
#: the maximum length of a reply in tokens, including any reasoning
max_tokens: 1024
#: the maximum number of calls that are made at the same time
concurrency: 8
#: the seconds to wait for a reply before trying again
timeout: 60
