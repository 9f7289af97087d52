"""One file a representation: the forms of the columns that validation chooses among."""
