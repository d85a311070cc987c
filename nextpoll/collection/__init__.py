"""The logic of collection: accounts, and the keywords that find them."""
