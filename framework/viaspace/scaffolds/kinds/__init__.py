"""What a new package starts from. Each class and its name are replaced by those that the user chose."""
