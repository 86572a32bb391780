"""A motion as people see it: sentences, tables, plots and pictures."""
