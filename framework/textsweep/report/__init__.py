"""What a person reads: terminal tables, plots and pages."""
