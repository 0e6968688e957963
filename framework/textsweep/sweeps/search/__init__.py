"""`experiment=auto`: tries candidates one after another, and finishes the best."""
