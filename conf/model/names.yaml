defaults:
  - /schema/model/names@_here_
  - _self_

#: also learn from the unlabelled texts
pool: true
