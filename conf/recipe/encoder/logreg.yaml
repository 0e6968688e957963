C: null # chosen within each fit
