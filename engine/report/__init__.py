"""Views as files, and the report that tests the paper's claims."""
