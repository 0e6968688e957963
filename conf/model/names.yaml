defaults:
  - /schema/model/names@_here_
  - _self_

pool: true # learn from the unlabelled texts too
