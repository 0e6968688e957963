"""`discover`: finds classes in unlabelled texts, and names them."""
