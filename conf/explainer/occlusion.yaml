defaults:
  - /schema/explainer/occlusion@_here_
  - _self_

occlusion:
  #: the maximum number of predictions for one text; in a text with more distinct words,
  #: neighbouring words are removed together
  max_passes: 300
