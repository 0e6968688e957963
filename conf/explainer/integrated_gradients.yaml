defaults:
  - /schema/explainer/integrated_gradients@_here_
  - _self_

integrated_gradients:
  #: the number of steps that approximate the integral; more steps are more accurate, and slower
  steps: 16
