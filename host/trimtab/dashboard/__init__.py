"""`trimtab dashboard`: a page in the browser, for one board."""
