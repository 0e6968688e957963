defaults:
  - /schema/explainer/occlusion@_here_
  - _self_

occlusion:
  max_passes: 300 # for one text; with more distinct words, neighbours go out together
