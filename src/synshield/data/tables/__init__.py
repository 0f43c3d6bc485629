"""The formats that texts and labels come in, each read into one kind of table."""
