defaults:
  - /schema/explainer/integrated_gradients@_here_
  - _self_

integrated_gradients:
  steps: 16 # points on the path; more is closer to the integral, and slower
