"""Reports for people to read: terminal tables, plots and HTML pages."""
