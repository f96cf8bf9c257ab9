"""What is kept under storage.path: the journal and dead letters."""
